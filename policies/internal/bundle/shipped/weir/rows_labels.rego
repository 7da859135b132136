# Which labels does input.record earn by its content, as it is written?
#
# Staff add `row_labels contains "secret:pii" if ...`. The record gets the lowest
# label that is at least as high as each of these, its stream's and its source's.
package weir

# No label is shipped: this only says that `row_labels` is a set.
row_labels contains "" if false
