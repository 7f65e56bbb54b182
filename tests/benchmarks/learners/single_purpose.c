/* Q-learning and nothing else: four actions, three outcomes each, one start, no options. */
#include <stdint.h>

typedef struct {
    double cumulative, reward;
    int32_t next_state, terminated;
} Outcome;

static inline double uniform(uint64_t *counter) {
    uint64_t z = *counter += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return ((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

static inline double max4(const double *row) {
    double a = row[0] > row[1] ? row[0] : row[1], b = row[2] > row[3] ? row[2] : row[3];
    return a > b ? a : b;
}

void q_learning(const Outcome *outcomes, double *q, int start, int64_t steps, int limit,
                double gamma, double alpha, double epsilon) {
    uint64_t counter = 1;
    for (int state = start, age = 0; steps--;) {
        double *row = q + 4 * state;
        int action;
        if (uniform(&counter) < epsilon) {
            action = uniform(&counter) * 4;
        } else {
            double best = max4(row);
            int ties[4], count = 0;
            for (int a = 0; a < 4; a++) {
                ties[count] = a;
                count += row[a] == best;
            }
            action = ties[count > 1 ? (int)(uniform(&counter) * count) : 0];
        }
        const Outcome *o = outcomes + 3 * (4 * state + action);
        double u = uniform(&counter);
        o += (u >= o[0].cumulative) + (u >= o[1].cumulative);
        double target = o->reward + (o->terminated ? 0 : gamma * max4(q + 4 * o->next_state));
        row[action] += alpha * (target - row[action]);
        state = o->next_state;
        if (o->terminated || ++age == limit) state = start, age = 0;
    }
}
