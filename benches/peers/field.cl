// Kernels as the field writes them, unlike those of the corpus. Their twins are in ../field.

typedef struct {
    float x, y, z, vx, vy, vz;
} Particle;

KERNEL box_blur(IN(float) a, OUT(float) b, int w, int h) {
    int x = GID(0), y = GID(1);
    if (x >= w || y >= h) return;
    float sum = 0.0f;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) sum += a[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)];
    b[y * w + x] = sum * 0.04f;
}

KERNEL alpha_blend(IN(uchar) top, IN(uchar) bottom, OUT(uchar) out, uint pixels) {
    uint i = GID(0);
    if (i >= pixels) return;
    uint alpha = top[4 * i + 3];
    for (uint c = 0; c < 3; c++) out[4 * i + c] = (top[4 * i + c] * alpha + bottom[4 * i + c] * (255 - alpha)) / 255;
    out[4 * i + 3] = 255;
}

// Enlarges a square image of side `from` to the side `to`.
KERNEL bilinear(IN(float) a, OUT(float) b, uint from, uint to, float scale) {
    uint x = GID(0), y = GID(1);
    if (x >= to || y >= to) return;
    float u = (float)x * scale, v = (float)y * scale;
    uint x0 = (uint)u, y0 = (uint)v, x1 = min(x0 + 1, from - 1), y1 = min(y0 + 1, from - 1);
    float s = u - (float)x0, t = v - (float)y0;
    float upper = a[y0 * from + x0] * (1.0f - s) + a[y0 * from + x1] * s;
    float lower = a[y1 * from + x0] * (1.0f - s) + a[y1 * from + x1] * s;
    b[y * to + x] = upper * (1.0f - t) + lower * t;
}

KERNEL life(IN(uchar) a, OUT(uchar) b, uint n) {
    uint x = GID(0), y = GID(1);
    if (x >= n || y >= n) return;
    uint left = (x + n - 1) % n, right = (x + 1) % n, up = (y + n - 1) % n * n, down = (y + 1) % n * n, row = y * n;
    uint around = a[up + left] + a[up + x] + a[up + right] + a[row + left] + a[row + right] + a[down + left] +
                  a[down + x] + a[down + right];
    b[row + x] = around == 3 || (around == 2 && a[row + x] == 1);
}

// The distance from each word of 16 letters to the query.
KERNEL edit_distance(IN(uchar) words, IN(uchar) query, OUT(uint) distances, uint n, uint letters) {
    uint i = GID(0);
    if (i >= n) return;
    uint row[17];
    for (uint j = 0; j <= 16; j++) row[j] = j;
    for (uint k = 0; k < letters; k++) {
        uint diagonal = row[0];
        row[0] = k + 1;
        for (uint j = 1; j <= 16; j++) {
            uint best = min(min(row[j], row[j - 1]) + 1, diagonal + (words[16 * i + j - 1] != query[k]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    distances[i] = row[16];
}

// One round, through the node k.
KERNEL floyd_warshall(IN(uint) a, OUT(uint) b, uint n, uint k) {
    uint x = GID(0), y = GID(1);
    if (x < n && y < n) b[y * n + x] = min(a[y * n + x], a[y * n + k] + a[k * n + x]);
}

KERNEL column_sums(IN(float) a, OUT(float) sums, uint rows, uint cols) {
    uint c = GID(0);
    if (c >= cols) return;
    float sum = 0.0f;
    for (uint r = 0; r < rows; r++) sum += a[r * cols + c];
    sums[c] = sum;
}

KERNEL monte_carlo(OUT(uint) hits, uint n, uint darts) {
    uint i = GID(0);
    if (i >= n) return;
    uint state = i * 2654435761u + 1, inside = 0;
    for (uint k = 0; k < darts; k++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        float x = (float)(state >> 20), y = (float)(state & 4095);
        if (fma(x, x, y * y) < 16777216.0f) inside++;
    }
    atomic_add(hits, inside);
}

// Open addressing; the key 0 marks an empty slot.
KERNEL hash_lookup(IN(uint) keys, IN(uint) values, IN(uint) queries, OUT(uint) found, uint n, uint mask) {
    uint i = GID(0);
    if (i >= n) return;
    uint key = queries[i], slot = (key * 2654435761u >> 4) & mask;
    while (keys[slot] != key && keys[slot] != 0) slot = (slot + 1) & mask;
    found[i] = keys[slot] == key ? values[slot] : 0;
}

KERNEL bfs_step(IN(uint) starts, IN(uint) edges, IN(uchar) frontier, IN(uchar) seen, OUT(uchar) next, uint n) {
    uint v = GID(0);
    if (v >= n || !frontier[v]) return;
    for (uint e = starts[v]; e < starts[v + 1]; e++)
        if (!seen[edges[e]]) next[edges[e]] = 1;
}

// Each work-item sorts eight keys, by a network in its registers.
KERNEL sort8(IN(uint) x, OUT(uint) y, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    uint v[8];
    for (uint j = 0; j < 8; j++) v[j] = x[8 * i + j];
    for (uint pass = 0; pass < 8; pass++)
        for (uint j = pass % 2; j < 7; j += 2) {
            uint low = min(v[j], v[j + 1]);
            v[j + 1] = max(v[j], v[j + 1]);
            v[j] = low;
        }
    for (uint j = 0; j < 8; j++) y[8 * i + j] = v[j];
}

// 24 work-items sort each run of 48 keys.
KERNEL odd_even_sort(IN(uint) x, OUT(uint) y) {
    SHARED uint keys[48];
    uint t = LID(0), base = WID(0) * 48;
    keys[t] = x[base + t];
    keys[t + 24] = x[base + t + 24];
    BARRIER();
    for (uint pass = 0; pass < 48; pass++) {
        uint j = 2 * t + pass % 2;
        if (j < 47 && keys[j] > keys[j + 1]) {
            uint larger = keys[j];
            keys[j] = keys[j + 1];
            keys[j + 1] = larger;
        }
        BARRIER();
    }
    y[base + t] = keys[t];
    y[base + t + 24] = keys[t + 24];
}

// 96 work-items take the dot product of each pair of rows.
KERNEL dot_f64(IN(double) a, IN(double) b, OUT(double) dots, uint cols) {
    SHARED double part[96];
    uint t = LID(0), row = WID(0) * cols;
    double sum = 0.0;
    for (uint j = t; j < cols; j += 96) sum = fma(a[row + j], b[row + j], sum);
    part[t] = sum;
    BARRIER();
    for (uint s = 1; s < 96; s *= 2) {
        if (t % (2 * s) == 0 && t + s < 96) part[t] += part[t + s];
        BARRIER();
    }
    if (t == 0) dots[WID(0)] = part[0];
}

KERNEL conv1d(IN(float) x, IN(float) taps, OUT(float) y, uint n) {
    SHARED float window[128 + 30];
    uint t = LID(0), i = GID(0);
    window[t] = i < n ? x[i] : 0.0f;
    if (t < 30) window[t + 128] = i + 128 < n ? x[i + 128] : 0.0f;
    BARRIER();
    float sum = 0.0f;
    for (uint k = 0; k < 31; k++) sum = fma(window[t + k], taps[k], sum);
    if (i < n) y[i] = sum;
}

KERNEL binary_search(IN(uint) sorted, IN(uint) queries, OUT(uint) ranks, uint len, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    uint low = 0, high = len, key = queries[i];
    while (low < high) {
        uint middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    ranks[i] = low;
}

// The Walsh-Hadamard transform of each run of 512 values.
KERNEL walsh(IN(int) x, OUT(int) y) {
    SHARED int v[512];
    uint t = LID(0), base = WID(0) * 512;
    v[t] = x[base + t];
    v[t + 256] = x[base + t + 256];
    for (uint s = 256; s > 0; s >>= 1) {
        BARRIER();
        uint j = 2 * t - (t & (s - 1));
        int p = v[j], q = v[j + s];
        v[j] = p + q;
        v[j + s] = p - q;
    }
    BARRIER();
    y[base + t] = v[t];
    y[base + t + 256] = v[t + 256];
}

KERNEL sobel(IN(uchar) a, OUT(uchar) b, uint w, uint h) {
    uint x = GID(0), y = GID(1);
    if (x >= w || y >= h) return;
    uint left = x > 0 ? x - 1 : 0, right = min(x + 1, w - 1);
    uint up = (y > 0 ? y - 1 : 0) * w, row = y * w, down = min(y + 1, h - 1) * w;
    int gx = a[up + right] + 2 * a[row + right] + a[down + right] - a[up + left] - 2 * a[row + left] - a[down + left];
    int gy = a[down + left] + 2 * a[down + x] + a[down + right] - a[up + left] - 2 * a[up + x] - a[up + right];
    b[row + x] = min((int)(abs(gx) + abs(gy)) / 4, 255);
}

KERNEL rgb_to_gray(IN(uchar) rgb, OUT(uchar) gray, uint n) {
    uint i = GID(0);
    if (i < n) gray[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

KERNEL median3(IN(float) a, OUT(float) b, uint w, uint h) {
    uint x = GID(0), y = GID(1);
    if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
    float v[9];
    for (uint k = 0; k < 9; k++) v[k] = a[(y + k / 3 - 1) * w + x + k % 3 - 1];
    for (uint j = 0; j < 5; j++)
        for (uint k = j + 1; k < 9; k++) {
            float low = fmin(v[j], v[k]);
            v[k] = fmax(v[j], v[k]);
            v[j] = low;
        }
    b[y * w + x] = v[4];
}

// Writes each particle's next position, off a floor at y = 0.
KERNEL particles(IN(Particle) before, OUT(float) positions, uint n, float dt) {
    uint i = GID(0);
    if (i >= n) return;
    Particle p = before[i];
    float y = fma(fma(-9.81f, dt, p.vy), dt, p.y);
    positions[3 * i] = fma(p.vx, dt, p.x);
    positions[3 * i + 1] = y < 0.0f ? -0.5f * y : y;
    positions[3 * i + 2] = fma(p.vz, dt, p.z);
}

KERNEL heat3d(IN(float) a, OUT(float) b, uint n) {
    uint x = GID(0), y = GID(1), z = GID(2);
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    uint i = (z * n + y) * n + x;
    b[i] = fma(0.1f, a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n], 0.4f * a[i]);
}

KERNEL matmul_naive(IN(float) a, IN(float) b, OUT(float) c, uint n) {
    uint col = GID(0), row = GID(1);
    if (row >= n || col >= n) return;
    float sum = 0.0f;
    for (uint k = 0; k < n; k++) sum = fma(a[row * n + k], b[k * n + col], sum);
    c[row * n + col] = sum;
}

KERNEL gemv_rows(IN(float) a, IN(float) x, OUT(float) y, uint rows, uint cols) {
    uint r = GID(0);
    if (r >= rows) return;
    float sum = 0.0f;
    for (uint c = 0; c < cols; c++) sum = fma(a[r * cols + c], x[c], sum);
    y[r] = sum;
}

// Each atom's energy, from the atoms within the cut-off.
KERNEL lennard_jones(IN(double) pos, OUT(double) energy, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    double x = pos[3 * i], y = pos[3 * i + 1], z = pos[3 * i + 2], sum = 0.0;
    for (uint j = 0; j < n; j++) {
        double dx = pos[3 * j] - x, dy = pos[3 * j + 1] - y, dz = pos[3 * j + 2] - z;
        double square = fma(dx, dx, fma(dy, dy, dz * dz));
        if (j != i && square < 6.25) {
            double sixth = 1.0 / (square * square * square);
            sum = fma(4.0 * sixth, sixth - 1.0, sum);
        }
    }
    energy[i] = sum;
}
