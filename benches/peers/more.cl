// More kernels of the kinds in field.cl. Their twins are in ../field/more.

typedef struct {
    float x, y, z;
} Vertex;

// Encodes each three bytes as four letters.
KERNEL base64(IN(uchar) data, IN(uchar) alphabet, OUT(uchar) text, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    uint bits = (uint)data[3 * i] << 16 | (uint)data[3 * i + 1] << 8 | data[3 * i + 2];
    for (uint k = 0; k < 4; k++) text[4 * i + k] = alphabet[bits >> (18 - 6 * k) & 63];
}

// Looks each query up in the two slots that it may have.
KERNEL cuckoo(IN(uint) keys, IN(uint) values, IN(uint) queries, OUT(uint) found, uint n, uint shift) {
    uint i = GID(0);
    if (i >= n) return;
    uint key = queries[i], first = key * 0x9E3779B1u >> shift, second = (key ^ key >> 15) * 0x85EBCA6Bu >> shift;
    if (keys[first] == key) found[i] = values[first];
    else if (keys[second] == key) found[i] = values[second];
    else found[i] = 0;
}

// A work-item converts two pixels, which share their chroma.
KERNEL yuyv_to_rgb(IN(uchar) yuyv, OUT(uchar) rgb, uint pairs, uint h) {
    uint x = GID(0), y = GID(1);
    if (x >= pairs || y >= h) return;
    uint i = y * pairs + x;
    int u = yuyv[4 * i + 1] - 128, v = yuyv[4 * i + 3] - 128;
    for (uint k = 0; k < 2; k++) {
        int luma = 298 * (yuyv[4 * i + 2 * k] - 16) + 128;
        rgb[6 * i + 3 * k] = min(max((luma + 409 * v) >> 8, 0), 255);
        rgb[6 * i + 3 * k + 1] = min(max((luma - 100 * u - 208 * v) >> 8, 0), 255);
        rgb[6 * i + 3 * k + 2] = min(max((luma + 516 * u) >> 8, 0), 255);
    }
}

KERNEL bilateral(IN(float) a, OUT(float) b, int w, int h, int radius, float space, float tone) {
    int x = GID(0), y = GID(1);
    if (x >= w || y >= h) return;
    float centre = a[y * w + x], sum = 0.0f, total = 0.0f;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            float value = a[min(max(y + dy, 0), h - 1) * w + min(max(x + dx, 0), w - 1)], step = value - centre;
            float weight = exp(-((float)(dx * dx + dy * dy) * space + step * step * tone));
            sum += weight * value;
            total += weight;
        }
    b[y * w + x] = sum / total;
}

// One step of Gaussian elimination: takes a multiple of row `k` from each row below it.
KERNEL eliminate(IN(float) multipliers, OUT(float) a, uint n, uint k) {
    uint col = k + GID(0), row = k + 1 + GID(1);
    if (col < n && row < n) a[row * n + col] -= multipliers[row] * a[k * n + col];
}

// Philox-4x32-10, with the work-item's id as the counter.
KERNEL philox(OUT(uint) out, uint n, uint seed) {
    uint i = GID(0);
    if (i >= n) return;
    uint c0 = i, c1 = 0, c2 = 0, c3 = 0, k0 = seed, k1 = 0;
    for (uint r = 0; r < 10; r++) {
        uint high0 = mul_hi(0xD2511F53u, c0), low0 = 0xD2511F53u * c0;
        uint high1 = mul_hi(0xCD9E8D57u, c2), low1 = 0xCD9E8D57u * c2;
        c0 = high1 ^ c1 ^ k0;
        c1 = low1;
        c2 = high0 ^ c3 ^ k1;
        c3 = low0;
        k0 += 0x9E3779B9u;
        k1 += 0xBB67AE85u;
    }
    out[4 * i] = c0;
    out[4 * i + 1] = c1;
    out[4 * i + 2] = c2;
    out[4 * i + 3] = c3;
}

KERNEL triangle_normals(IN(Vertex) vertices, IN(uint) corners, OUT(float) normals, uint n) {
    uint i = GID(0);
    if (i >= n) return;
    Vertex a = vertices[corners[3 * i]], b = vertices[corners[3 * i + 1]], c = vertices[corners[3 * i + 2]];
    float ux = b.x - a.x, uy = b.y - a.y, uz = b.z - a.z, vx = c.x - a.x, vy = c.y - a.y, vz = c.z - a.z;
    float x = uy * vz - uz * vy, y = uz * vx - ux * vz, z = ux * vy - uy * vx;
    float scale = rsqrt(x * x + y * y + z * z);
    normals[3 * i] = x * scale;
    normals[3 * i + 1] = y * scale;
    normals[3 * i + 2] = z * scale;
}

// Batcher's odd-even merge sort of each run of 512 keys.
KERNEL merge_network(IN(uint) x, OUT(uint) y) {
    SHARED uint keys[512];
    uint t = LID(0), base = WID(0) * 512;
    keys[t] = x[base + t];
    keys[t + 256] = x[base + t + 256];
    for (uint run = 1; run < 512; run <<= 1)
        for (uint stride = run; stride > 0; stride >>= 1) {
            BARRIER();
            uint position = 2 * t - (t & (stride - 1));
            if (stride == run || (t & (run - 1)) >= stride) {
                uint low = stride == run ? position : position - stride;
                uint p = keys[low], q = keys[low + stride];
                if (p > q) {
                    keys[low] = q;
                    keys[low + stride] = p;
                }
            }
        }
    BARRIER();
    y[base + t] = keys[t];
    y[base + t + 256] = keys[t + 256];
}
