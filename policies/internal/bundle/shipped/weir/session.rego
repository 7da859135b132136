# The session's roles, for staff's rules to use. Both sets include inherited roles.
package weir

import data.oxrbac

# Give by these: a session has the rights of its active roles only.
active_roles := oxrbac.active_roles

# Restrict by these: a session cannot shed one by leaving it inactive.
held_roles := oxrbac.held_roles

# A login that asks for any of these is refused.
refused_roles := oxrbac.requested_roles - oxrbac.held_roles
