// The kernels that the compiler was not tuned on. Their twins are in ../field/set_aside.

typedef struct {
    float x, y, z, radius;
} Sphere;

// The curl of a field of three planes of components, by central differences.
KERNEL curl3d(IN(float) field, OUT(float) curl, uint n) {
    uint x = GID(0), y = GID(1), z = GID(2);
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    uint plane = n * n, u = (z * n + y) * n + x, v = u + plane * n, w = v + plane * n;
    curl[u] = 0.5f * ((field[w + n] - field[w - n]) - (field[v + plane] - field[v - plane]));
    curl[v] = 0.5f * ((field[u + plane] - field[u - plane]) - (field[w + 1] - field[w - 1]));
    curl[w] = 0.5f * ((field[v + 1] - field[v - 1]) - (field[u + n] - field[u - n]));
}

// Inverts each 3 by 3 matrix by its cofactors.
KERNEL invert3(IN(float) matrices, OUT(float) inverses, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    float m[9], cofactors[9];
    for (uint k = 0; k < 9; k++) m[k] = matrices[9 * i + k];
    for (uint r = 0; r < 3; r++)
        for (uint c = 0; c < 3; c++) {
            uint r1 = (r + 1) % 3, r2 = (r + 2) % 3, c1 = (c + 1) % 3, c2 = (c + 2) % 3;
            cofactors[3 * r + c] = m[3 * r1 + c1] * m[3 * r2 + c2] - m[3 * r1 + c2] * m[3 * r2 + c1];
        }
    float scale = 1.0f / (m[0] * cofactors[0] + m[1] * cofactors[1] + m[2] * cofactors[2]);
    for (uint r = 0; r < 3; r++)
        for (uint c = 0; c < 3; c++) inverses[9 * i + 3 * r + c] = cofactors[3 * c + r] * scale;
}

// Two normal deviates from two hashes of the work-item's id.
KERNEL box_muller(OUT(float) normals, uint pairs, uint seed) {
    uint i = GID(0);
    if (i >= pairs) return;
    float uniforms[2];
    for (uint k = 0; k < 2; k++) {
        uint state = (2 * i + k + seed) * 747796405u + 2891336453u;
        uint word = (state >> ((state >> 28) + 4) ^ state) * 277803737u;
        uniforms[k] = (float)(((word >> 22 ^ word) >> 8) + 1) * (1.0f / 16777216.0f);
    }
    float radius = sqrt(-2.0f * log(uniforms[0])), angle = 6.2831855f * uniforms[1];
    normals[2 * i] = radius * cos(angle);
    normals[2 * i + 1] = radius * sin(angle);
}

// The depth of the nearest sphere behind each pixel, seen along z.
KERNEL ray_spheres(IN(Sphere) spheres, OUT(float) depth, uint side, uint count) {
    uint x = GID(0), y = GID(1);
    if (x >= side || y >= side) return;
    float nearest = 1e6f;
    for (uint k = 0; k < count; k++) {
        Sphere sphere = spheres[k];
        float dx = (float)x - sphere.x, dy = (float)y - sphere.y;
        float inside = sphere.radius * sphere.radius - (dx * dx + dy * dy);
        if (inside > 0.0f) {
            float hit = sphere.z - sqrt(inside);
            if (hit < nearest) nearest = hit;
        }
    }
    depth[y * side + x] = nearest;
}

// The darkest pixel under a square.
KERNEL erode(IN(uchar) a, OUT(uchar) b, int w, int h, int radius) {
    int x = GID(0), y = GID(1);
    if (x >= w || y >= h) return;
    int darkest = 255;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            darkest = min(darkest, (int)a[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)]);
    b[y * w + x] = darkest;
}

// One step towards connected components: each vertex takes the least label among its neighbours.
KERNEL relabel(IN(uint) starts, IN(uint) edges, IN(uint) labels, OUT(uint) next, uint n) {
    uint v = GID(0);
    if (v >= n) return;
    uint least = labels[v];
    for (uint e = starts[v]; e < starts[v + 1]; e++) least = min(least, labels[edges[e]]);
    next[v] = least;
}

// The cost of the best path through 32 states, for a sequence of each workgroup's own.
KERNEL viterbi(IN(float) moves, IN(float) emissions, IN(uchar) symbols, OUT(float) costs, uint steps) {
    SHARED float best[32];
    uint state = LID(0), sequence = WID(0);
    float cost = 0.0f;
    for (uint t = 0; t < steps; t++) {
        best[state] = cost;
        BARRIER();
        cost = INFINITY;
        for (uint from = 0; from < 32; from++) cost = fmin(cost, best[from] + moves[from * 32 + state]);
        cost += emissions[symbols[sequence * steps + t] * 32 + state];
        BARRIER();
    }
    costs[sequence * 32 + state] = cost;
}

// Thomas's algorithm, for systems of up to 64 unknowns whose rows are interleaved.
KERNEL tridiagonal(IN(float) lower, IN(float) diagonal, IN(float) upper, IN(float) right, OUT(float) x, uint systems, uint n) {
    uint s = GID(0);
    if (s >= systems) return;
    float c[64], d[64];
    c[0] = upper[s] / diagonal[s];
    d[0] = right[s] / diagonal[s];
    for (uint k = 1; k < n; k++) {
        uint i = k * systems + s;
        float pivot = diagonal[i] - lower[i] * c[k - 1];
        c[k] = upper[i] / pivot;
        d[k] = (right[i] - lower[i] * d[k - 1]) / pivot;
    }
    float next = 0.0f;
    for (int k = n - 1; k >= 0; k--) {
        next = d[k] - c[k] * next;
        x[k * systems + s] = next;
    }
}
