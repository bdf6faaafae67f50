// Building blocks of tree-level helicity amplitudes for massless fermions and photons.
// The metric is (+, -, -, -) and the Dirac matrices are in the chiral basis. A helicity is -1 or 1.
#ifndef HELICITY_LIBRARY_CUH
#define HELICITY_LIBRARY_CUH

#include "complex.cuh"

struct Momentum {
    double e, x, y, z;
};

struct Vector {
    Complex t, x, y, z;
};

struct Weyl {
    Complex up, down;
};

struct Matrix {
    Complex a, b, c, d; // row by row
};

struct Dirac {
    Weyl upper, lower;
};

// A fermion line runs from a ket (a column) to a bra (a row), and their momenta point along it.
struct Ket {
    Dirac spinor;
    Momentum p;
};

struct Bra {
    Dirac spinor;
    Momentum p;
};

// The momentum points away from the vertex that the photon is joined to next.
struct Photon {
    Vector field;
    Momentum p;
};

// algebra.cu
__device__ Momentum sum(const Momentum &a, const Momentum &b);
__device__ Momentum difference(const Momentum &a, const Momentum &b);
__device__ Momentum reversed(const Momentum &p);
__device__ double mass_squared(const Momentum &p);
__device__ Vector to_vector(const Momentum &p);
__device__ Complex dot(const Vector &a, const Vector &b);
__device__ Vector scaled(Complex factor, const Vector &v);
__device__ Weyl scaled(Complex factor, const Weyl &w);
__device__ Dirac scaled(Complex factor, const Dirac &d);
__device__ Matrix sigma(const Vector &v);
__device__ Matrix sigma_bar(const Vector &v);
__device__ Weyl product(const Matrix &m, const Weyl &column);
__device__ Weyl product(const Weyl &row, const Matrix &m);
__device__ Vector pauli_sandwich(const Weyl &row, const Weyl &column);
__device__ Dirac adjoint(const Dirac &column);
__device__ Dirac slash_column(const Vector &v, const Dirac &column);
__device__ Dirac slash_row(const Dirac &row, const Vector &v);
__device__ Vector gamma_sandwich(const Dirac &row, const Dirac &column);

// wavefunctions.cu
__device__ Weyl helicity_state(const Momentum &p, int helicity);
__device__ Dirac massless_spinor(const Momentum &p, int helicity);
__device__ Vector polarisation(const Momentum &p, int helicity);
__device__ Ket incoming_fermion(const Momentum &p, int helicity);
__device__ Bra outgoing_fermion(const Momentum &p, int helicity);
__device__ Bra incoming_antifermion(const Momentum &p, int helicity);
__device__ Ket outgoing_antifermion(const Momentum &p, int helicity);
__device__ Photon outgoing_photon(const Momentum &p, int helicity);

// vertices.cu
__device__ Complex coupling(double charge);
__device__ Complex propagator(const Momentum &p);
__device__ Ket radiate(const Ket &ket, const Photon &photon, double charge);
__device__ Bra radiate(const Bra &bra, const Photon &photon, double charge);
__device__ Photon annihilate(const Bra &bra, const Ket &ket, double charge);
__device__ Complex amplitude(const Bra &bra, const Photon &photon, const Ket &ket, double charge);

#endif
