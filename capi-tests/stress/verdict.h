/* Judges a finished call against the same call made on the reference. Faults are reported. */
#pragma once

#include "call.h"

bool agrees(const Call *tested, const Call *expected);
/* Destroys the results. */
bool left_the_rest_alone(Call *tested);
uint64_t digest_of_results(const Call *tested);
/* Whether a prepared call asks for singular values of a matrix that is not finite. The reference
 * may never return from that. */
bool must_be_refused(const Call *call);
bool was_refused(const Call *tested);
