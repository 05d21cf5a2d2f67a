package conf

import (
	"fmt"
	"strconv"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
)

const resourceTypesKey = "yarn.resource-types"

var (
	resourceNamePattern = lazy.Regexp(`^([A-Za-z0-9][A-Za-z0-9.-]*/)?[A-Za-z][\w.-]*$`)
	amountPattern       = lazy.Regexp(`^(-?\d+) ?([A-Za-z]*)$`)
)

// ResourceTypes returns memory, vcores, and the types that yarn.resource-types adds, in its order.
func (c *Config) ResourceTypes() (model.ResourceTypes, error) {
	r := c.Reader()
	types := model.BaseResourceTypes()
	base := len(types)
	for _, name := range r.List(resourceTypesKey) {
		unitKey := resourceTypesKey + "." + name + ".units"
		unit := r.String(unitKey)
		switch i := types.Index(name); {
		case i >= base:
			r.Fail(resourceTypesKey, fmt.Sprintf("each name once, not %s twice", name))
		case i >= 0:
			if unit != "" && unit != types[i].Unit {
				r.Fail(unitKey, fmt.Sprintf("%q: the unit of %s is fixed", types[i].Unit, name))
			}
		case name == "memory" || !resourceNamePattern().MatchString(name):
			r.Fail(resourceTypesKey, fmt.Sprintf("names such as licences or yarn.io/gpu, not %q", name))
		case len(types) == model.MaxResourceTypes:
			r.Fail(resourceTypesKey, fmt.Sprintf("at most %d types besides memory and vcores", model.MaxResourceTypes-base))
		default:
			if _, err := model.ConvertUnits(0, unit, unit); err != nil {
				r.Fail(unitKey, "one of p, n, u, m, k, M, G, T, P, Ki, Mi, Gi, Ti, Pi, or nothing")
			}
			types = append(types, model.ResourceType{Name: name, Unit: unit})
		}
	}
	return types, r.Err()
}

// Amount reads a quantity such as 4 or 16Gi, and returns it in unit. A plain number is in that unit already.
func (r *Reader) Amount(key, unit string) int64 {
	return read(r, key, "a whole number, with an optional unit such as Mi or G", func(s string) (int64, bool) {
		m := amountPattern().FindStringSubmatch(s)
		if m == nil {
			return 0, false
		}
		n, err := strconv.ParseInt(m[1], 10, 64)
		if err == nil && m[2] != "" {
			n, err = model.ConvertUnits(n, m[2], unit)
		}
		return n, err == nil
	})
}
