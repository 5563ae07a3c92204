#include "planner/pack/job.h"

#include "base/checked.h"

#define ROLES 8
#define CLIMBING_ROLE 3
#define PAIRING_ROLE 1
#define LEVELLING_ROLE 6 /* with the pairing one; in a plain part, the others search valleys */
#define LONE_QUOTA 3000000
#define LONE_SHARE 6
#define FITTING_ROLES (1U << 2 | 1U << 5 | 1U << 7)
#define FITTED_PIECES 4096
#define SEARCHED_BY_ALL 600 /* items; with more, the skyline gets most of the workers */

static void move_to_part(struct bth_job *job)
{
    bth_region_free(&job->region);
    job->serial = job->part->serial;
    job->climber = (struct bth_climber){0};
    job->levels = NULL;
    job->valleys = NULL;
    job->pairs = NULL;
    job->offsets = NULL;
    job->overdraft = 0;
}

/* Where there are gaps, three of the workers run first fit, which uses them. */
static bool uses_gaps(const struct bth_subproblem *part, size_t role)
{
    return part->problem.has_gaps && part->problem.piece_count <= FITTED_PIECES &&
           (FITTING_ROLES >> role & 1);
}

static enum berth_status climb(struct bth_job *job, size_t role)
{
    const struct bth_subproblem *part = job->part;
    struct bth_climber *climber = &job->climber;

    if (!climber->problem)
        BTH_TRY(bth_climber_create(&part->problem, job->seed, &job->region, climber, NULL));
    climber->uses_gaps = uses_gaps(part, role);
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

enum method {
    BY_LEVELS,
    BY_VALLEYS,
    BY_PAIRS
};

static enum method choose_method(const struct bth_subproblem *part, size_t role)
{
    const struct bth_problem *p = &part->problem;

    if (role == PAIRING_ROLE && p->has_raised_windows && p->piece_count <= BTH_MAX_PAIRED_PIECES)
        return BY_PAIRS;
    return part->is_plain && role != PAIRING_ROLE && role != LEVELLING_ROLE ? BY_VALLEYS
                                                                            : BY_LEVELS;
}

static enum berth_status prepare(struct bth_job *job, enum method method)
{
    const struct bth_subproblem *part = job->part;

    if (!job->offsets)
        BTH_NEW(job->offsets, &job->region, part->problem.item_count, NULL);
    if (method == BY_PAIRS && !job->pairs)
        BTH_TRY(bth_pairs_create(&part->problem, &job->region, &job->pairs, NULL));
    if (method == BY_VALLEYS && !job->valleys)
        BTH_TRY(bth_valley_create(&part->contacts, job->seed, &job->region, &job->valleys, NULL));
    if (method == BY_LEVELS && !job->levels)
        BTH_TRY(bth_level_create(&part->contacts, job->seed, &job->region, &job->levels, NULL));
    return BERTH_OK;
}

static enum bth_verdict run_once(struct bth_job *job, enum method method, uint64_t capacity)
{
    if (method == BY_PAIRS)
        return bth_pairs_run(job->pairs, capacity, job->most_work, &job->effort, job->offsets);
    if (method == BY_VALLEYS)
        return bth_valley_run(job->valleys, capacity, job->most_work, &job->effort, job->offsets);
    return bth_level_run(job->levels, capacity, job->most_work, &job->effort, job->offsets);
}

static enum berth_status search(struct bth_job *job, size_t role)
{
    const struct bth_problem *p = &job->part->problem;
    const enum method method = choose_method(job->part, role);
    const uint64_t wanted = choose_capacity(job, role);
    const uint64_t capacity = wanted - wanted % p->grain;
    enum bth_verdict verdict = BTH_GAVE_UP;

    BTH_TRY(prepare(job, method));
    while (verdict == BTH_GAVE_UP && job->effort.work < job->quota && !job->effort.stopped)
        verdict = run_once(job, method, capacity);
    if (verdict == BTH_FOUND) {
        job->found = job->offsets;
        job->found_height = bth_problem_height(p, job->offsets);
    }
    job->bound = verdict == BTH_NONE_EXISTS ? capacity + p->grain : 0;
    return verdict == BTH_OUT_OF_MEMORY ? BERTH_NO_MEMORY : BERTH_OK;
}

/* Searches for one capacity each learn the same lessons, so at first one does the work of all. */
static bool searches_alone(const struct bth_job *job, size_t role)
{
    return !job->minimizes && job->quota < LONE_QUOTA &&
           choose_method(job->part, role) == BY_VALLEYS;
}

void bth_job_run(struct bth_job *job)
{
    const struct bth_subproblem *part = job->part;
    const size_t role = job->effort.index % ROLES;
    const bool climbs = !part->contacts.problem || role == CLIMBING_ROLE || uses_gaps(part, role) ||
                        (part->problem.item_count > SEARCHED_BY_ALL && role > PAIRING_ROLE);

    if (job->serial != part->serial)
        move_to_part(job);
    job->found = NULL;
    job->bound = job->passes = 0;
    job->status = BERTH_OK;
    if (!climbs && searches_alone(job, role))
        job->quota *= job->leads ? LONE_SHARE : 0;
    if (!climbs && job->overdraft >= job->quota) {
        job->overdraft -= job->quota;
        return;
    }
    job->status = climbs ? climb(job, role) : search(job, role);
    job->overdraft = job->effort.work - BTH_MIN(job->effort.work, job->quota);
    job->turns++;
}
