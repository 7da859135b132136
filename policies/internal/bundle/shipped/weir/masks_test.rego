package shipped_test

test_nothing_is_masked_by_default if count(data.weir.masks) == 0
