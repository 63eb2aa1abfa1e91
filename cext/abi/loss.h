/* The driver of a loss, which the C entry points and the NumPy extension share. */
#pragma once
#include "checks.h"

/* What fastact/catalogue says of a loss beyond its `Kernel`. The table has the same indices. */
typedef struct {
    uint16_t in_divisor, signed_unless_mean; /* sets of operands, with a bit for each slot */
    bool has_axis;                           /* without one, the driver chooses the rows */
} LossRules;

extern const LossRules loss_rules[];

typedef struct {
    bool is_mean;
    bool trusts_targets; /* then there is no tally, and every row counts 1 */
    bool is_scaled;      /* the weights have been brought into range, so they are taken as they are */
} LossOptions;

/* Not a status that users see: a mean's weights are so large or small that the kernel might
 * overflow or underflow. The caller must scale them by a power of two and try again. */
enum { NEEDS_SCALING = -1 };

/* Checks the weights and the targets, and runs the job with its gradient divided as a mean needs.
 * The rest of the job must have been checked. `loss`, unless NULL, gets the sum or the mean; an
 * output for each row must then be contiguous, and of the compute type.
 *
 * Returns a fastact_status or NEEDS_SCALING. It writes nothing unless that is FASTACT_OK. */
int run_loss(const Job *job, LossOptions options, double *loss);

/* Fills `terms`, which is contiguous and of the compute type, with each row's part of the mean's
 * divisor, or with NaN if its targets are invalid. The rows come in the logits' order of memory. */
void tally_rows(const Job *job, char *terms);

double pairwise_sum(const char *terms, ptrdiff_t count, bool are_doubles);
