// The external particles of a diagram. Phases are free, since each is common to all diagrams.
#include "library.cuh"

// Normalised to twice the energy.
__device__ Weyl helicity_state(const Momentum &p, int helicity) {
    // Both forms are e + z. The second does not cancel for a particle that flies backwards.
    const double plus = p.z >= 0.0 ? p.e + p.z : (p.x * p.x + p.y * p.y) / (p.e - p.z);
    const double root = sqrt(plus);
    const Complex major = {root, 0.0};
    const Complex minor = plus > 0.0 ? (1.0 / root) * Complex{p.x, p.y} : Complex{sqrt(2.0 * p.e), 0.0};
    if (helicity > 0)
        return {major, minor};
    return {-1.0 * conjugate(minor), major};
}

__device__ Dirac massless_spinor(const Momentum &p, int helicity) {
    const Weyl state = helicity_state(p, helicity);
    const Weyl zero = {{0.0, 0.0}, {0.0, 0.0}};
    if (helicity > 0)
        return {zero, state};
    return {state, zero};
}

__device__ Vector polarisation(const Momentum &p, int helicity) {
    const double transverse = sqrt(p.x * p.x + p.y * p.y);
    const double cos_phi = transverse > 0.0 ? p.x / transverse : 1.0;
    const double sin_phi = transverse > 0.0 ? p.y / transverse : 0.0;
    const double norm = 0.70710678118654752;
    const double cos_theta = helicity * norm * p.z / p.e;
    const double sin_theta = helicity * norm * transverse / p.e;
    return {{0.0, 0.0},
            {-cos_theta * cos_phi, norm * sin_phi},
            {-cos_theta * sin_phi, -norm * cos_phi},
            {sin_theta, 0.0}};
}

__device__ Ket incoming_fermion(const Momentum &p, int helicity) {
    return {massless_spinor(p, helicity), p};
}

__device__ Bra outgoing_fermion(const Momentum &p, int helicity) {
    return {adjoint(massless_spinor(p, helicity)), p};
}

__device__ Bra incoming_antifermion(const Momentum &p, int helicity) {
    return {adjoint(massless_spinor(p, -helicity)), reversed(p)};
}

__device__ Ket outgoing_antifermion(const Momentum &p, int helicity) {
    return {massless_spinor(p, -helicity), reversed(p)};
}

// Conjugation turns a polarisation into that of the other helicity.
__device__ Photon outgoing_photon(const Momentum &p, int helicity) {
    return {polarisation(p, -helicity), p};
}
