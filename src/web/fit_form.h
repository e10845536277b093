/* The form of "Would this fit?". Its fields have the names of the admin tool's flags, and are read
 * as those are. */
#ifndef BERTH_WEB_FIT_FORM_H
#define BERTH_WEB_FIT_FORM_H

#include "model/request.h"

/* The prepared request, or NULL. A fault of one field is added to `faults` under its name, in the
 * arena, and any other is in the status. */
struct request *fit_form_read(const struct labels *form, struct labels *faults, struct arena *arena,
                              struct status *status);

/* If the status's detail begins with the name of one of the form's fields, adds it to the faults.
 */
bool fit_form_blame(const struct labels *form, const struct status *status, struct labels *faults,
                    struct arena *arena);

#endif
