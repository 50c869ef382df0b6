// CUB and cuFFT on the jobs of algorithms.rs: nvidia ELEMENTS POINTS FFT_LENGTH RUNS.
// As there, a time is the median wall time of a call and its wait. Scratch memory is allocated beforehand.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include <cub/cub.cuh>
#include <cufft.h>

static void check(int status) {
    if (status != 0) {
        std::fprintf(stderr, "a CUDA call failed with status %d\n", status);
        std::exit(1);
    }
}

template <class T> static T *allocate(size_t count) {
    T *memory;
    check(cudaMalloc(&memory, count * sizeof(T)));
    check(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

template <class Call> static void report(const char *name, int runs, Call call) {
    std::vector<double> times;
    for (int run = 0; run < runs; run++) {
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        check(call());
        check(cudaDeviceSynchronize());
        times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    std::printf("%s %f\n", name, times[runs / 2]);
}

// A CUB call without scratch memory says how much it needs.
template <class Call> static void report_cub(const char *name, int runs, Call call) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    void *scratch = allocate<char>(bytes);
    report(name, runs, [&] { return call(scratch, bytes); });
    check(cudaFree(scratch));
}

int main(int, char **arguments) {
    int n = std::atoi(arguments[1]), points = std::atoi(arguments[2]);
    int length = std::atoi(arguments[3]), runs = std::atoi(arguments[4]);
    std::vector<unsigned> host(n);
    std::generate(host.begin(), host.end(), std::mt19937(1));
    unsigned *x = allocate<unsigned>(n), *out = allocate<unsigned>(n);
    check(cudaMemcpy(x, host.data(), n * sizeof(unsigned), cudaMemcpyHostToDevice));

    report_cub("reduce", runs, [&](void *scratch, size_t &bytes) {
        cudaError_t status = cub::DeviceReduce::Sum(scratch, bytes, x, out, n);
        return status ? status : cudaMemcpy(host.data(), out, sizeof(unsigned), cudaMemcpyDeviceToHost);
    });
    report_cub("scan", runs, [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, x, out, n);
    });
    report_cub("sort", runs, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, n);
    });
    unsigned *values = allocate<unsigned>(n), *moved_values = allocate<unsigned>(n);
    report_cub("pairs", runs, [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, x, out, values, moved_values, n);
    });

    cufftHandle plan;
    check(cufftPlan1d(&plan, length, CUFFT_C2C, points / length));
    cufftComplex *signals = allocate<cufftComplex>(points);
    report("fft", runs, [&] { return cufftExecC2C(plan, signals, signals, CUFFT_FORWARD); });
}
