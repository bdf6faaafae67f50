// The fermion-photon vertex: with two legs given it yields the third, off its mass shell, and with all three
// an amplitude.
#include "library.cuh"

__device__ Complex coupling(double charge) {
    return {0.0, -charge};
}

__device__ Complex propagator(const Momentum &p) {
    return {0.0, 1.0 / mass_squared(p)};
}

__device__ Ket radiate(const Ket &ket, const Photon &photon, double charge) {
    const Momentum p = difference(ket.p, photon.p);
    const Dirac spinor = slash_column(to_vector(p), slash_column(photon.field, ket.spinor));
    return {scaled(coupling(charge) * propagator(p), spinor), p};
}

__device__ Bra radiate(const Bra &bra, const Photon &photon, double charge) {
    const Momentum p = sum(bra.p, photon.p);
    const Dirac spinor = slash_row(slash_row(bra.spinor, photon.field), to_vector(p));
    return {scaled(coupling(charge) * propagator(p), spinor), p};
}

// In Feynman gauge.
__device__ Photon annihilate(const Bra &bra, const Ket &ket, double charge) {
    const Momentum p = difference(bra.p, ket.p);
    return {scaled(-1.0 * coupling(charge) * propagator(p), gamma_sandwich(bra.spinor, ket.spinor)), p};
}

__device__ Complex amplitude(const Bra &bra, const Photon &photon, const Ket &ket, double charge) {
    return coupling(charge) * dot(photon.field, gamma_sandwich(bra.spinor, ket.spinor));
}
