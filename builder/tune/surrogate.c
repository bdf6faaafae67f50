/* The covariance mixes a sum over kernels, which learns each kernel's effect from every trial, with a term
 * over all of them, which learns how they affect each other. The likelihood chooses the mix and the scale. */
#include "tune/surrogate.h"

#include "tune/stats.h"

#include <math.h>

/* A kernel's axes, and its threads times its blocks: that product caps its registers and sets its occupancy.
 */
enum { FEATURES = KB_AXES + 1, MOST = KB_MOST_OBSERVATIONS };

typedef struct {
    double at[KB_MOST_TUNED][FEATURES];
} features;

typedef struct {
    double length, joint, noise;
} shape;

struct kb_surrogate {
    const kb_space *space;
    shape shape;
    size_t count;
    features rows[MOST];
    double values[MOST];
    double lower[MOST][MOST]; /* the covariance's Cholesky factor */
    double solved[MOST];      /* the values, divided by it */
    double variance, best;
};

static double resident_threads(const kb_axis *axes, size_t threads, size_t blocks) {
    return log(axes[KB_AXIS_THREADS].at[threads] * fmax(axes[KB_AXIS_BLOCKS].at[blocks], 1));
}

static void describe(const kb_space *space, const kb_point *point, features *out) {
    for (size_t k = 0; k < kb_subject_count(space); k++) {
        const kb_axis *axes = &space->axes[k * KB_AXES];
        const uint16_t *at = &point->at[k * KB_AXES];
        for (size_t axis = 0; axis < KB_AXES; axis++)
            out->at[k][axis] = at[axis] ? at[axis] / (double)(axes[axis].count - 1) : 0;
        size_t last_threads = axes[KB_AXIS_THREADS].count - 1, last_blocks = axes[KB_AXIS_BLOCKS].count - 1;
        out->at[k][KB_AXES] =
            last_threads && last_blocks
                ? 2 * resident_threads(axes, at[KB_AXIS_THREADS], at[KB_AXIS_BLOCKS]) /
                      (resident_threads(axes, last_threads, last_blocks) - resident_threads(axes, 0, 0))
                : 0;
    }
}

/* Matern 5/2, of the squared distance. */
static double likeness(double squared, double length) {
    double r = sqrt(5 * squared) / length;
    return (1 + r + r * r / 3) * exp(-r);
}

static double covariance(const kb_surrogate *model, const features *a, const features *b) {
    size_t kernels = kb_subject_count(model->space);
    double each = 0, total = 0;
    for (size_t k = 0; k < kernels; k++) {
        double squared = 0;
        for (size_t i = 0; i < FEATURES; i++)
            squared += (a->at[k][i] - b->at[k][i]) * (a->at[k][i] - b->at[k][i]);
        each += squared > 0 ? likeness(squared, model->shape.length) : 1;
        total += squared;
    }
    return model->shape.joint * likeness(total, model->shape.length) +
           (1 - model->shape.joint) * each / (double)kernels;
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Fills the row that the point would have in the factor, and returns the share of variance left at it. */
static double project(const kb_surrogate *model, const features *point, double *row) {
    for (size_t i = 0; i < model->count; i++)
        row[i] =
            (covariance(model, point, &model->rows[i]) - dot(row, model->lower[i], i)) / model->lower[i][i];
    return fmax(1 - dot(row, row, model->count), 1e-12);
}

/* Takes in the next row. One that is not measured gets the value that the model expects. */
static void extend(kb_surrogate *model, bool measured) {
    size_t i = model->count;
    double *row = model->lower[i];
    row[i] = sqrt(project(model, &model->rows[i], row) + model->shape.noise);
    double expected = dot(row, model->solved, i), value = measured ? model->values[i] : expected;
    model->solved[i] = (value - expected) / row[i];
    model->best = fmin(model->best, value);
    model->count++;
}

/* Returns the log-likelihood. */
static double fit(kb_surrogate *model, shape chosen, size_t count) {
    double determinant = 0;
    model->shape = chosen;
    model->count = 0;
    for (size_t i = 0; i < count; i++) {
        extend(model, true);
        determinant += log(model->lower[i][i]);
    }
    model->variance = fmax(dot(model->solved, model->solved, count) / (double)count, 1e-6);
    return -determinant - (double)count * log(model->variance) / 2;
}

/* A logarithm above the best, so that a few terrible trials do not flatten the differences among good ones.
 */
static void set_values(kb_surrogate *model, const kb_observation *seen, size_t count) {
    size_t finite = count;
    while (!isfinite(seen[finite - 1].cost))
        finite--;
    double best = seen[0].cost, worst = seen[finite - 1].cost, scale = seen[finite / 2].cost - best;
    scale = scale > 0 ? scale : worst > best ? worst - best : 1;
    kb_stats stats = {0};
    for (size_t i = 0; i < count; i++) {
        model->values[i] =
            log1p(fmin(0.5 * (i < finite ? seen[i].cost - best : worst - best + scale) / scale, 1e9));
        kb_stats_add(&stats, model->values[i]);
    }
    for (size_t i = 0; i < count; i++)
        model->values[i] -= stats.mean;
}

/* Moves one number of the shape to the likeliest of the options. */
static void choose(kb_surrogate *model, shape *chosen, double *number, const double options[3],
                   size_t count) {
    double best = -INFINITY, winner = *number;
    for (size_t i = 0; i < 3; i++) {
        *number = options[i];
        double likelihood = fit(model, *chosen, count);
        if (likelihood > best)
            best = likelihood, winner = *number;
    }
    *number = winner;
}

kb_surrogate *kb_surrogate_fit(const kb_space *space, const kb_observation *seen, size_t count,
                               const kb_point *pending, size_t pending_count, kb_arena *arena) {
    kb_surrogate *model = kb_alloc(arena, 1, sizeof *model);
    if (!model)
        return NULL;
    model->space = space;
    for (size_t i = 0; i < count + pending_count; i++)
        describe(space, i < count ? seen[i].point : &pending[i - count], &model->rows[i]);
    set_values(model, seen, count);
    shape chosen = {.length = 1, .joint = 0.5, .noise = 0.003};
    choose(model, &chosen, &chosen.length, (const double[]){0.5, 1.2, 3}, count);
    if (space->kernels.count > 1)
        choose(model, &chosen, &chosen.joint, (const double[]){0.03, 0.4, 0.95}, count);
    choose(model, &chosen, &chosen.noise, (const double[]){0.00003, 0.001, 0.03}, count);
    fit(model, chosen, count);
    while (model->count < count + pending_count)
        extend(model, false);
    return model;
}

double kb_surrogate_promise(const kb_surrogate *model, const kb_point *point) {
    features described;
    double row[MOST];
    describe(model->space, point, &described);
    double spread = sqrt(model->variance * project(model, &described, row)),
           z = (model->best - dot(row, model->solved, model->count)) / spread;
    return spread * (z * erfc(-z / sqrt(2)) / 2 + exp(-z * z / 2) / sqrt(2 * M_PI));
}
