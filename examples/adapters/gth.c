/* Stationary laws and QSDs by elimination without subtraction, as a program for `yaglom conform`.
 *
 *     cc -O2 -o gth examples/adapters/gth.c -lm
 *     yaglom conform -- ./gth
 */
#define _POSIX_C_SOURCE 200809L
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STATES 5000
#define MAX_SHIFTS 1000

typedef long double real;

/* Just enough JSON for well-formed requests. A value is a pointer to its first character. */

static const char *next_token(const char *p) { return p + strspn(p, " \t\r\n,:"); }

static const char *end_of(const char *p) {
    if (*p == '"') {
        for (p++; *p && *p != '"'; p++) p += *p == '\\' && p[1];
        return p + (*p == '"');
    }
    if (*p != '[' && *p != '{') return p + strcspn(p, " \t\r\n,]}");
    for (p = next_token(p + 1); !strchr("]}", *p);) p = next_token(end_of(p));
    return p + (*p != '\0');
}

/* The items of a list, or the keys and values of an object in turn. NULL after the last. */
static const char *item_at(const char *p) { return strchr("]}", *(p = next_token(p))) ? NULL : p; }
static const char *first(const char *list) { return list && *list ? item_at(list + 1) : NULL; }
static const char *after(const char *item) { return item ? item_at(end_of(item)) : NULL; }

static int is_text(const char *p, const char *text) {
    size_t length = strlen(text);
    return p && *p == '"' && !strncmp(p + 1, text, length) && p[length + 1] == '"';
}

static const char *member(const char *object, const char *name) {
    for (const char *key = first(object); key; key = after(after(key)))
        if (is_text(key, name)) return after(key);
    return NULL;
}

static real number(const char *p) { return p ? strtold(p + (*p == '"'), NULL) : NAN; }

/* A chain is its jumps and its killing, and has no diagonal. No jump is longer than `band`. */

static int n, band;
static real *jumps, *factors;
static real killing[MAX_STATES], kept[MAX_STATES], pivots[MAX_STATES], law[MAX_STATES];

#define AT(matrix, i, j) matrix[(size_t)(i) * n + (j)]
#define ABOVE(j, k) for (int j = (k) + 1; j < n && j <= (k) + band; j++)
#define AROUND(j, k) for (int j = (k) > band ? (k) - band : 0; j < n && j <= (k) + band; j++)

static int state(const char *p) { return number(p) >= 0 && number(p) < n ? (int)number(p) : -1; }

static int read_chain(const char *chain) {
    real size = number(member(chain, "states"));
    if (!(size >= 1 && size <= MAX_STATES)) return 0;
    n = size, band = 0;
    free(jumps), free(factors);
    jumps = calloc((size_t)n * n, sizeof(real)), factors = calloc((size_t)n * n, sizeof(real));
    if (!jumps || !factors) return 0;
    for (int i = 0; i < n; i++) killing[i] = kept[i] = 0;
    for (const char *item = first(member(chain, "transitions")); item; item = after(item)) {
        int from = state(first(item)), to = state(after(first(item)));
        real value = number(after(after(first(item))));
        if (from < 0 || to < 0) return 0;
        kept[from] += value;
        if (from != to) AT(jumps, from, to) = value;
        if (abs(from - to) > band) band = abs(from - to);
    }
    for (const char *item = first(member(chain, "kill")); item; item = after(item)) {
        if (state(first(item)) < 0) return 0;
        killing[state(first(item))] = number(after(first(item)));
    }
    return 1;
}

/* Grassmann, Taksar and Heyman: each pivot is a sum of the ways out. Returns the first state with none, or n. */
static int eliminate(void) {
    static real leak[MAX_STATES];
    for (int i = 0; i < n; i++) {
        leak[i] = killing[i];
        AROUND(j, i) AT(factors, i, j) = AT(jumps, i, j);
    }
    for (int k = 0; k < n; k++) {
        pivots[k] = leak[k];
        ABOVE(j, k) pivots[k] += AT(factors, k, j);
        if (pivots[k] == 0) return k;
        ABOVE(i, k) {
            real share = AT(factors, i, k) /= pivots[k];
            leak[i] += share * leak[k];
            if (share > 0) ABOVE(j, k) AT(factors, i, j) += share * AT(factors, k, j);
        }
    }
    return n;
}

/* Sets `law` to a multiple of the stationary law of the jumps. */
static void balance(void) {
    for (int i = 0; i < n; i++) killing[i] = law[i] = 0;
    int last = eliminate();
    law[last] = 1;
    for (int k = last - 1; k >= 0; k--) ABOVE(i, k) law[k] += law[i] * AT(factors, i, k);
}

/* Noda's iteration. Reweighting by the mean lifetimes keeps the spectrum, and makes the killing more even. Its even
 * part is decay. Once no other part is left, the QSD is the stationary law with the weights taken off. */
static real decay(void) {
    static real lifetime[MAX_STATES], weight[MAX_STATES];
    real rate = 0, uneven = 1;
    for (int i = 0; i < n; i++) weight[i] = 1;
    for (int shifts = 0; uneven > rate * LDBL_EPSILON && eliminate() == n; shifts++) {
        if (shifts == MAX_SHIFTS) return NAN;
        real longest = 0;
        for (int i = 0; i < n; i++) lifetime[i] = 1;
        for (int k = 0; k < n; k++) ABOVE(i, k) lifetime[i] += AT(factors, i, k) * lifetime[k];
        for (int k = n - 1; k >= 0; k--) {
            ABOVE(j, k) lifetime[k] += AT(factors, k, j) * lifetime[j];
            longest = fmaxl(longest, lifetime[k] /= pivots[k]);
        }
        rate += 1 / longest, uneven = 0;
        for (int i = 0; i < n; i++) {
            AROUND(j, i) AT(jumps, i, j) *= lifetime[j] / lifetime[i];
            uneven = fmaxl(uneven, killing[i] = 1 / lifetime[i] - 1 / longest);
            weight[i] *= lifetime[i] / longest;
        }
    }
    balance();
    for (int i = 0; i < n; i++) law[i] /= weight[i];
    return rate;
}

static real decay_per_step(void) {
    real most_kept = 0;
    for (int i = 0; i < n; i++) most_kept = fmaxl(most_kept, kept[i]);
    if (most_kept > 0.5) return -log1pl(-decay());
    /* A killing near 1 has lost the digits of the survival, so take off the part that all states share. */
    for (int i = 0; i < n; i++) killing[i] = most_kept - kept[i];
    return -logl(most_kept - decay());
}

/* Prints the output and returns 1, or prints nothing and returns 0. Strings keep what no double can hold. */
static int answer(const char *op, const char *chain) {
    int is_qsd = is_text(op, "qsd");
    if (!(is_qsd || is_text(op, "stationary")) || !read_chain(chain)) return 0;
    real rate = 0, total = 0;
    if (is_qsd) rate = is_text(member(chain, "time"), "discrete") ? decay_per_step() : decay();
    else balance();
    for (int i = 0; i < n; i++) total += law[i];
    if (!isfinite(rate) || !isfinite(total)) return 0;
    printf("\"output\":{");
    if (is_qsd) printf("\"decay_rate\":\"%.18Le\",", rate);
    printf("\"distribution\":[");
    for (int i = 0; i < n; i++) printf("%s\"%.18Le\"", i ? "," : "", law[i] / total);
    printf("]}");
    return 1;
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        const char *request = next_token(line), *id = member(request, "id");
        if (!id) continue;
        printf("{\"id\":%.*s,", (int)(end_of(id) - id), id);
        if (!answer(member(request, "op"), member(member(request, "input"), "chain"))) printf("\"unsupported\":true");
        puts("}");
        fflush(stdout);
    }
    free(line);
    return 0;
}
