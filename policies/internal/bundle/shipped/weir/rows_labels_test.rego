package shipped_test

test_content_earns_no_label_by_default if count(data.weir.row_labels) == 0
