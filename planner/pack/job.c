#include "planner/pack/job.h"

#include "base/checked.h"

#define ROLES 8
#define CLIMBING_ROLE 3
#define PAIRING_ROLE 1
#define SEARCHED_BY_ALL 600 /* items; with more, the skyline gets most of the workers */

static void move_to_part(struct bth_job *job)
{
    bth_region_free(&job->region);
    job->serial = job->part->serial;
    job->climber = (struct bth_climber){0};
    job->levels = NULL;
    job->pairs = NULL;
    job->offsets = NULL;
    job->overdraft = 0;
}

static enum berth_status climb(struct bth_job *job)
{
    const struct bth_part *part = job->part;
    struct bth_climber *climber = &job->climber;

    if (!climber->problem)
        BTH_TRY(bth_climber_create(&part->problem, job->seed, &job->region, climber, NULL));
    bth_attempt_adopt(&part->problem, &climber->best, &part->climbed);
    do
        bth_climb(climber, job->first_pass + job->passes++ * job->pass_stride, job->goal,
                  BTH_SIZE_MAX, &job->effort);
    while (job->effort.work < job->quota && !job->effort.stopped && climber->best.cost > job->goal);
    if (climber->best.cost < job->height && climber->best.unplaced == 0) {
        job->found = climber->best.offsets;
        job->found_height = climber->best.height;
    }
    return BERTH_OK;
}

/* The goal itself is often the easiest to reach, since it prunes the most. Otherwise the best lies
 * somewhere above it, and only the step just below the height can prove that optimal. */
static uint64_t choose_capacity(const struct bth_job *job, size_t role)
{
    static const uint64_t parts_of_gap[ROLES] = {1, UINT64_MAX, 4, 1, 2, 8, 1, 24};
    const uint64_t gap = job->height - job->goal;
    const size_t pick =
        role == PAIRING_ROLE && job->turns % 2 && job->part->problem.has_raised_windows ? 0 : role;

    return job->minimizes ? job->height - BTH_MAX(gap / parts_of_gap[pick], 1) : job->goal;
}

static enum berth_status search(struct bth_job *job, size_t role)
{
    const struct bth_part *part = job->part;
    const struct bth_problem *p = &part->problem;
    const bool pairs =
        role == PAIRING_ROLE && p->has_raised_windows && p->piece_count <= BTH_MAX_PAIRED_PIECES;
    const uint64_t wanted = choose_capacity(job, role);
    const uint64_t capacity = wanted - wanted % p->grain;
    enum bth_verdict verdict = BTH_GAVE_UP;

    if (!job->offsets)
        BTH_NEW(job->offsets, &job->region, p->item_count, NULL);
    if (pairs && !job->pairs)
        BTH_TRY(bth_pairs_create(p, &job->region, &job->pairs, NULL));
    if (!pairs && !job->levels)
        BTH_TRY(bth_level_create(&part->contacts, job->seed, &job->region, &job->levels, NULL));
    while (verdict == BTH_GAVE_UP && job->effort.work < job->quota && !job->effort.stopped)
        verdict =
            pairs
                ? bth_pairs_run(job->pairs, capacity, job->most_work, &job->effort, job->offsets)
                : bth_level_run(job->levels, capacity, job->most_work, &job->effort, job->offsets);
    if (verdict == BTH_FOUND) {
        job->found = job->offsets;
        job->found_height = bth_problem_height(p, job->offsets);
    }
    job->bound = verdict == BTH_NONE_EXISTS ? capacity + p->grain : 0;
    return verdict == BTH_OUT_OF_MEMORY ? BERTH_NO_MEMORY : BERTH_OK;
}

void bth_job_run(struct bth_job *job)
{
    const struct bth_part *part = job->part;
    const size_t role = job->effort.index % ROLES;
    const bool climbs = !part->contacts.problem || role == CLIMBING_ROLE ||
                        (part->problem.item_count > SEARCHED_BY_ALL && role > PAIRING_ROLE);

    if (job->serial != part->serial)
        move_to_part(job);
    job->found = NULL;
    job->bound = job->passes = 0;
    job->status = BERTH_OK;
    if (!climbs && job->overdraft >= job->quota) {
        job->overdraft -= job->quota;
        return;
    }
    job->status = climbs ? climb(job) : search(job, role);
    job->overdraft = job->effort.work - BTH_MIN(job->effort.work, job->quota);
    job->turns++;
}
