// Squared matrix elements of two processes in electron-positron annihilation, diagram by diagram.
#include "library.cuh"

// The electron's and the quark's, set by the host.
static __constant__ double charges[2];

#ifdef __HIP__
// For hipMemcpyToSymbol. Clang exports a static variable only if host code names it, and otherwise takes its
// initial value for a constant.
__host__ const void *charges_symbol() {
    return charges;
}
#endif

struct Event {
    Momentum electron, positron, out[3];
};

static __device__ int helicity_of(int combination, int particle) {
    return (combination >> particle & 1) ? 1 : -1;
}

// One diagram for each order of the photons along the electron line.
static __device__ Complex three_photons(const Event &event, int combination) {
    const double q = charges[0];
    const Ket electron = incoming_fermion(event.electron, helicity_of(combination, 0));
    const Bra positron = incoming_antifermion(event.positron, helicity_of(combination, 1));
    const Photon a = outgoing_photon(event.out[0], helicity_of(combination, 2));
    const Photon b = outgoing_photon(event.out[1], helicity_of(combination, 3));
    const Photon c = outgoing_photon(event.out[2], helicity_of(combination, 4));

    const Ket after_a = radiate(electron, a, q);
    const Ket after_b = radiate(electron, b, q);
    const Ket after_c = radiate(electron, c, q);
    const Bra before_a = radiate(positron, a, q);
    const Bra before_b = radiate(positron, b, q);
    const Bra before_c = radiate(positron, c, q);
    return amplitude(before_c, b, after_a, q) + amplitude(before_b, c, after_a, q) +
           amplitude(before_c, a, after_b, q) + amplitude(before_a, c, after_b, q) +
           amplitude(before_b, a, after_c, q) + amplitude(before_a, b, after_c, q);
}

// One diagram for each fermion that can radiate the photon.
static __device__ Complex quarks_and_photon(const Event &event, int combination) {
    const double qe = charges[0];
    const double qq = charges[1];
    const Ket electron = incoming_fermion(event.electron, helicity_of(combination, 0));
    const Bra positron = incoming_antifermion(event.positron, helicity_of(combination, 1));
    const Bra quark = outgoing_fermion(event.out[0], helicity_of(combination, 2));
    const Ket antiquark = outgoing_antifermion(event.out[1], helicity_of(combination, 3));
    const Photon photon = outgoing_photon(event.out[2], helicity_of(combination, 4));

    const Photon from_beams = annihilate(positron, electron, qe);
    const Photon from_quarks = annihilate(quark, antiquark, qq);
    return amplitude(positron, from_quarks, radiate(electron, photon, qe), qe) +
           amplitude(radiate(positron, photon, qe), from_quarks, electron, qe) +
           amplitude(quark, from_beams, radiate(antiquark, photon, qq), qq) +
           amplitude(radiate(quark, photon, qq), from_beams, antiquark, qq);
}

// Writes two numbers for each event, summed over the final helicities and averaged over the initial ones.
// Factors for colour and for identical particles are left out.
__global__ void matrix_elements(const Event *events, int count, double *results) {
    const long long stride = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) {
        const Event event = events[i];
        double photons = 0.0;
        double quarks = 0.0;
#pragma unroll 1
        for (int combination = 0; combination < 32; combination++) {
            photons += squared_modulus(three_photons(event, combination));
            quarks += squared_modulus(quarks_and_photon(event, combination));
        }
        results[2 * i] = 0.25 * photons;
        results[2 * i + 1] = 0.25 * quarks;
    }
}
