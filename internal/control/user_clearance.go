package control

import "github.com/weirproxy/weir/internal/record"

// clear reads a new clearance for a user or role. A clearance counts on every
// stream, so changing one takes the grant right on the cluster.
func (c *caller) clear(text string) (record.Label, error) {
	if err := c.need(record.Grant, record.TheCluster); err != nil {
		return "", err
	}
	label, err := c.config.Policy.Label(text)
	if err != nil {
		return "", invalid("%v", err)
	}
	return label, nil
}

// clearanceName is empty for no clearance.
func (c *caller) clearanceName(label record.Label) string {
	if label == "" {
		return ""
	}
	return c.config.Policy.LabelName(label)
}
