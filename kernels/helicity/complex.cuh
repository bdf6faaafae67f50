// Complex numbers, with no standard header so that run-time compilers take them.
#ifndef HELICITY_COMPLEX_CUH
#define HELICITY_COMPLEX_CUH

#if defined(__HIP__) && !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif

struct Complex {
    double re, im;
};

__device__ inline Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
}

__device__ inline Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
}

__device__ inline Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

__device__ inline Complex operator*(double a, Complex b) {
    return {a * b.re, a * b.im};
}

__device__ inline Complex conjugate(Complex a) {
    return {a.re, -a.im};
}

__device__ inline Complex times_i(Complex a) {
    return {-a.im, a.re};
}

__device__ inline double squared_modulus(Complex a) {
    return a.re * a.re + a.im * a.im;
}

#endif
