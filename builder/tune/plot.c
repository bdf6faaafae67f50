#include "tune/report.h"

#include <math.h>

enum { WIDTH = 760, HEIGHT = 440, LEFT = 80, RIGHT = 740, TOP = 70, BOTTOM = 380, TICKS = 5 };

#define SAMPLED "#8a8f98"
#define REFINED "#1f6fb2"
#define FAILED "#c2402a"
#define BEST "#111111"

typedef struct {
    kb_buf svg;
    double low, high, trials;
    bool logarithmic;
} plot;

static double x_of(const plot *p, size_t trial) {
    return LEFT + (RIGHT - LEFT) * ((double)trial + 0.5) / p->trials;
}

static double y_of(const plot *p, double cost) {
    double share =
        p->logarithmic ? log(cost / p->low) / log(p->high / p->low) : (cost - p->low) / (p->high - p->low);
    return BOTTOM - 10 - (BOTTOM - TOP - 30) * share;
}

static void set_scale(plot *p, const kb_tuner *tuner) {
    p->low = INFINITY, p->high = -INFINITY;
    for (size_t i = 0; i < tuner->tried; i++) {
        const kb_measurement *result = &tuner->trials.at[i].result;
        if (!result->outcome)
            p->low = fmin(p->low, result->cost), p->high = fmax(p->high, result->cost);
    }
    if (p->high <= p->low)
        p->high = p->low + fmax(fabs(p->low) / 10, 1e-9);
    p->logarithmic = p->low > 0 && p->high > 4 * p->low;
    p->trials = (double)tuner->tried;
}

static void draw_axes(plot *p, const kb_tuner *tuner) {
    for (int i = 0; i < TICKS; i++) {
        double share = (double)i / (TICKS - 1), cost = p->logarithmic ? p->low * pow(p->high / p->low, share)
                                                                      : p->low + share * (p->high - p->low);
        kb_buf_printf(
            &p->svg,
            "<path d='M%d %.1fH%d' stroke='#e2e4e8'/><text x='%d' y='%.1f' text-anchor='end'>%.4g</text>\n",
            LEFT, y_of(p, cost), RIGHT, LEFT - 6, y_of(p, cost) + 4, cost);
    }
    size_t step = 1;
    for (int i = 0; tuner->tried > 10 * step; i++) /* 1, 2, 5, 10, ... */
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    for (size_t trial = 0; trial < tuner->tried; trial += step)
        kb_buf_printf(&p->svg, "<text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n", x_of(p, trial),
                      BOTTOM + 18, trial);
    kb_buf_printf(&p->svg,
                  "<path d='M%d %dV%dH%d' fill='none' stroke='" SAMPLED
                  "'/>\n"
                  "<text x='%d' y='%d' text-anchor='middle'>trial</text>\n"
                  "<text transform='translate(16 %d) rotate(-90)' text-anchor='middle'>%s%s</text>\n",
                  LEFT, TOP, BOTTOM, RIGHT, (LEFT + RIGHT) / 2, BOTTOM + 40, (TOP + BOTTOM) / 2,
                  tuner->meter.source == KB_COST_LOADER ? "time in ms" : "cost",
                  p->logarithmic ? " (logarithmic)" : "");
}

static void draw_trials(plot *p, const kb_tuner *tuner) {
    kb_buf line = {0};
    double best = INFINITY;
    for (size_t i = 0; i < tuner->tried; i++) {
        const kb_trial *trial = &tuner->trials.at[i];
        if (trial->result.outcome) {
            kb_buf_printf(&p->svg,
                          "<path d='M%.1f %dl6 6m0 -6l-6 6' stroke='" FAILED
                          "'><title>%zu: %s</title></path>\n",
                          x_of(p, i) - 3, TOP, i, kb_outcome_names[trial->result.outcome]);
            continue;
        }
        double cost = trial->result.cost;
        if (!i)
            kb_buf_printf(&p->svg, "<path d='M%d %.1fH%d' stroke='" BEST "' stroke-dasharray='2 4'/>\n", LEFT,
                          y_of(p, cost), RIGHT);
        kb_buf_printf(
            &p->svg, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'><title>%zu: %.6g</title></circle>\n",
            x_of(p, i), y_of(p, cost), kb_same(trial->phase, "refine") ? REFINED : SAMPLED, i, cost);
        if (cost < best)
            kb_buf_printf(&line, line.size ? "H%.1fV%.1f" : "M%.1f %.1f", x_of(p, i), y_of(p, cost));
        best = fmin(best, cost);
    }
    kb_buf_printf(&p->svg, "<path d='%sH%d' fill='none' stroke='" BEST "'/>\n", kb_buf_text(&line), RIGHT);
    kb_buf_free(&line);
}

const char *kb_report_plot(const kb_tuner *tuner) {
    plot p = {0};
    set_scale(&p, tuner);
    kb_buf_printf(
        &p.svg,
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
        "font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
        "<text x='%d' y='26' font-size='14'>%s</text>\n"
        "<text x='%d' y='50'><tspan fill='" SAMPLED
        "'>&#9679; sampled</tspan>"
        "<tspan dx='16' fill='" REFINED
        "'>&#9679; refined</tspan>"
        "<tspan dx='16' fill='" FAILED
        "'>&#215; failed</tspan>"
        "<tspan dx='16'>&#8212; best so far</tspan><tspan dx='16'>&#183;&#183;&#183; start</tspan></text>\n",
        WIDTH, HEIGHT, LEFT, kb_report_verdict(tuner), LEFT);
    draw_axes(&p, tuner);
    draw_trials(&p, tuner);
    kb_buf_puts(&p.svg, "</svg>\n");
    return kb_buf_take_text(&p.svg, tuner->arena);
}
