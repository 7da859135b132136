# Facts that you would rather keep in git than in the catalog. They add to what
# "weir user", "weir role" and "weir grant" record. To try the example, take off
# each "# " and delete the last line.
#
# users:
#   helpdesk:
#     roles: [support]
# roles:
#   support:
#     inherits: [staff]
#     grants:
#       - {rights: [read], object: "stream:orders"}
#       - {rights: [use], object: "group:support.*"}
{}
