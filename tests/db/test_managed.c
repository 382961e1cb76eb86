/* Makes Postgres do as Neon does: a transaction that sets a hashed password fails at its commit. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/user.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

static bool saw_hash = false;

static void
note_password(const char *role, const char *password, PasswordType type, Datum until, bool forever)
{
    saw_hash |= type != PASSWORD_TYPE_PLAINTEXT;
}

static void
refuse_at_commit(XactEvent event, void *unused)
{
    bool refuse = saw_hash && event == XACT_EVENT_PRE_COMMIT;

    saw_hash = false;
    if (refuse)
        elog(ERROR, "only plain passwords are supported");
}

void
_PG_init(void)
{
    check_password_hook = note_password;
    RegisterXactCallback(refuse_at_commit, NULL);
}
