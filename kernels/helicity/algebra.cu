// Four-vectors, Pauli matrices and Dirac matrices.
#include "library.cuh"

__device__ Momentum sum(const Momentum &a, const Momentum &b) {
    return {a.e + b.e, a.x + b.x, a.y + b.y, a.z + b.z};
}

__device__ Momentum difference(const Momentum &a, const Momentum &b) {
    return {a.e - b.e, a.x - b.x, a.y - b.y, a.z - b.z};
}

__device__ Momentum reversed(const Momentum &p) {
    return {-p.e, -p.x, -p.y, -p.z};
}

__device__ double mass_squared(const Momentum &p) {
    return p.e * p.e - p.x * p.x - p.y * p.y - p.z * p.z;
}

__device__ Vector to_vector(const Momentum &p) {
    return {{p.e, 0.0}, {p.x, 0.0}, {p.y, 0.0}, {p.z, 0.0}};
}

__device__ Complex dot(const Vector &a, const Vector &b) {
    return a.t * b.t - a.x * b.x - a.y * b.y - a.z * b.z;
}

__device__ Vector scaled(Complex factor, const Vector &v) {
    return {factor * v.t, factor * v.x, factor * v.y, factor * v.z};
}

__device__ Weyl scaled(Complex factor, const Weyl &w) {
    return {factor * w.up, factor * w.down};
}

__device__ Dirac scaled(Complex factor, const Dirac &d) {
    return {scaled(factor, d.upper), scaled(factor, d.lower)};
}

// The upper right block of a slashed vector.
__device__ Matrix sigma(const Vector &v) {
    return {v.t - v.z, times_i(v.y) - v.x, -1.0 * (v.x + times_i(v.y)), v.t + v.z};
}

// The lower left block.
__device__ Matrix sigma_bar(const Vector &v) {
    return {v.t + v.z, v.x - times_i(v.y), v.x + times_i(v.y), v.t - v.z};
}

__device__ Weyl product(const Matrix &m, const Weyl &column) {
    return {m.a * column.up + m.b * column.down, m.c * column.up + m.d * column.down};
}

__device__ Weyl product(const Weyl &row, const Matrix &m) {
    return {row.up * m.a + row.down * m.c, row.up * m.b + row.down * m.d};
}

// The unit matrix and the three Pauli matrices, each between a row and a column.
__device__ Vector pauli_sandwich(const Weyl &row, const Weyl &column) {
    const Complex uu = row.up * column.up;
    const Complex ud = row.up * column.down;
    const Complex du = row.down * column.up;
    const Complex dd = row.down * column.down;
    return {uu + dd, ud + du, times_i(du - ud), uu - dd};
}

__device__ Dirac adjoint(const Dirac &column) {
    return {{conjugate(column.lower.up), conjugate(column.lower.down)},
            {conjugate(column.upper.up), conjugate(column.upper.down)}};
}

__device__ Dirac slash_column(const Vector &v, const Dirac &column) {
    return {product(sigma(v), column.lower), product(sigma_bar(v), column.upper)};
}

__device__ Dirac slash_row(const Dirac &row, const Vector &v) {
    return {product(row.lower, sigma_bar(v)), product(row.upper, sigma(v))};
}

__device__ Vector gamma_sandwich(const Dirac &row, const Dirac &column) {
    const Vector right = pauli_sandwich(row.upper, column.lower);
    const Vector left = pauli_sandwich(row.lower, column.upper);
    return {right.t + left.t, right.x - left.x, right.y - left.y, right.z - left.z};
}
