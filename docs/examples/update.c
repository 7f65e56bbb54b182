/* One Expected SARSA update in C. refq supplies the table and the transition.
 *
 *     cc update.c -o update && refq check -- ./update
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double expected_value(const double *row, int actions, double epsilon) {
    double best = row[0], total = 0;
    for (int a = 0; a < actions; a++) {
        total += row[a];
        if (row[a] > best) best = row[a];
    }
    return (1 - epsilon) * best + epsilon * total / actions;
}

/* --8<-- [start:protocol] */
static char line[1 << 20];
static double q[1 << 15];

/* Where a key's value begins in the line. */
static char *find(const char *name) {
    char key[32];
    snprintf(key, sizeof key, "\"%s\":", name);
    return strstr(line, key) + strlen(key);
}

static double field(const char *name) { return *find(name) == 't' ? 1 : atof(find(name)); }

static void update(void);

int main(void) {
    if (!fgets(line, sizeof line, stdin)) return 0;
    puts("{\"type\":\"offer\",\"protocol\":1,\"mode\":\"update\"}");
    while (fflush(stdout), fgets(line, sizeof line, stdin)) {
        int size = field("states") * field("actions");
        char *cursor = find("q");
        for (int i = 0; i < size; i++) q[i] = strtod(cursor + 1, &cursor);
        update();
        printf("{\"type\":\"updated\",\"q\":[");
        for (int i = 0; i < size; i++) printf(i ? ",%.17g" : "%.17g", q[i]);
        puts("]}");
    }
}
/* --8<-- [end:protocol] */

static void update(void) {
    int actions = field("actions"), state = field("state"), next_state = field("next_state");
    double *value = &q[state * actions + (int)field("action")];
    double target = field("reward");
    if (!field("terminated"))
        target += field("gamma") * expected_value(&q[next_state * actions], actions, field("epsilon"));
    *value += field("alpha") * (target - *value);
}
