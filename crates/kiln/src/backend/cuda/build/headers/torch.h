#pragma once
// The number types of PyTorch, with its names, layout and rounding, for kernels that use them.
#include <cuda_fp16.h>
#include <cuda_bf16.h>

#define __KILN_FN __device__ inline
#define __KILN_MIXED(T, op) \
    __KILN_FN T operator op(const T& a, const T& b) { return float(a) op float(b); } \
    __KILN_FN T& operator op##=(T& a, const T& b) { return a = a op b; } \
    __KILN_FN float& operator op##=(float& a, const T& b) { return a op##= float(b); } \
    __KILN_FN float operator op(T a, float b) { return float(a) op b; } \
    __KILN_FN float operator op(float a, T b) { return a op float(b); } \
    __KILN_FN double operator op(T a, double b) { return double(a) op b; } \
    __KILN_FN double operator op(double a, T b) { return a op double(b); } \
    __KILN_FN T operator op(T a, int b) { return a op T(b); } \
    __KILN_FN T operator op(int a, T b) { return T(a) op b; } \
    __KILN_FN T operator op(T a, long b) { return a op T(b); } \
    __KILN_FN T operator op(long a, T b) { return T(a) op b; }
#define __KILN_NUMBER(T, Native, round, widen) \
    struct alignas(2) T { \
        unsigned short x; \
        struct from_bits_t {}; \
        __KILN_FN static constexpr from_bits_t from_bits() { return {}; } \
        T() = default; \
        __KILN_FN constexpr T(unsigned short bits, from_bits_t) : x(bits) {} \
        __KILN_FN T(const Native& value) : x(Native##_raw(value).x) {} \
        __KILN_FN T(float value) : T(round(value)) {} \
        __KILN_FN operator Native() const { Native##_raw raw; raw.x = x; return raw; } \
        __KILN_FN operator float() const { return widen(operator Native()); } \
    }; \
    __KILN_FN T operator-(const T& a) { return -float(a); } \
    __KILN_FN T __ldg(const T* at) { return T(::__ldg(&at->x), T::from_bits()); } \
    __KILN_MIXED(T, +) __KILN_MIXED(T, -) __KILN_MIXED(T, *) __KILN_MIXED(T, /)

namespace c10 {
__KILN_NUMBER(Half, __half, __float2half, __half2float)
__KILN_NUMBER(BFloat16, __nv_bfloat16, __float2bfloat16, __bfloat162float)

template <class T> struct alignas(2 * sizeof(T)) complex {
    using value_type = T;
    T real_ = T(0), imag_ = T(0);
    constexpr complex() = default;
    __KILN_FN constexpr complex(const T& re, const T& im = T()) : real_(re), imag_(im) {}
    __KILN_FN constexpr T real() const { return real_; }
    __KILN_FN constexpr T imag() const { return imag_; }
    __KILN_FN complex operator-() const { return {-real_, -imag_}; }
    __KILN_FN complex& operator+=(const complex& b) { return *this = *this + b; }
    __KILN_FN complex& operator-=(const complex& b) { return *this = *this - b; }
    __KILN_FN complex& operator*=(const complex& b) { return *this = *this * b; }
    __KILN_FN complex& operator*=(const T& b) { return *this = *this * b; }
    __KILN_FN friend complex operator+(const complex& a, const complex& b) { return {a.real_ + b.real_, a.imag_ + b.imag_}; }
    __KILN_FN friend complex operator-(const complex& a, const complex& b) { return {a.real_ - b.real_, a.imag_ - b.imag_}; }
    __KILN_FN friend complex operator*(const complex& a, const T& b) { return {a.real_ * b, a.imag_ * b}; }
    __KILN_FN friend complex operator*(const T& a, const complex& b) { return b * a; }
    __KILN_FN friend complex operator*(const complex& a, const complex& b) {
        return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
    }
};
template <class T> struct scalar_value_type { using type = T; };
template <class T> struct scalar_value_type<complex<T>> { using type = T; };
}
namespace at { using namespace c10; }
namespace torch { using namespace at; }
namespace std {
template <class T> __KILN_FN constexpr c10::complex<T> conj(const c10::complex<T>& z) { return {z.real_, -z.imag_}; }
}

__KILN_FN float gpuAtomicAdd(float* at, float value) { return atomicAdd(at, value); }
__KILN_FN int gpuAtomicAdd(int* at, int value) { return atomicAdd(at, value); }
#if __CUDA_ARCH__ >= 600
__KILN_FN double gpuAtomicAdd(double* at, double value) { return atomicAdd(at, value); }
#endif
#if __CUDA_ARCH__ >= 700
__KILN_FN c10::Half gpuAtomicAdd(c10::Half* at, c10::Half value) { return atomicAdd((__half*)at, value.operator __half()); }
#endif
template <class T> __KILN_FN void gpuAtomicAdd(c10::complex<T>* at, c10::complex<T> value) {
    gpuAtomicAdd(&at->real_, value.real_);
    gpuAtomicAdd(&at->imag_, value.imag_);
}

#undef __KILN_NUMBER
#undef __KILN_MIXED
#undef __KILN_FN
