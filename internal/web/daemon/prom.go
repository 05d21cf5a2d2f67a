package daemon

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/web/rest"
)

const promKey = "hadoop.prometheus.endpoint.enabled"

var (
	wordStart    = lazy.Regexp(`([^A-Z])([A-Z])`)
	acronymEnd   = lazy.Regexp(`([A-Z])([A-Z][a-z])`)
	notInAName   = lazy.Regexp(`[^a-z0-9]+`)
	portsRecord  = lazy.Regexp(`^Rpc(Detailed)?ActivityForPort\d+$`)
	labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

func snakeCase(name string) string {
	name = acronymEnd().ReplaceAllString(wordStart().ReplaceAllString(name, "${1}_$2"), "${1}_$2")
	return notInAName().ReplaceAllString(strings.ToLower(name), "_")
}

// serveProm writes the beans' numbers under the names that Hadoop's own endpoint gives them, with their tags as labels.
func (d *Daemon) serveProm(w http.ResponseWriter, r *http.Request) error {
	if !d.prom {
		return rest.NotFound.Errorf("%s is false; /metrics is always served", promKey)
	}
	beans, err := d.allBeans(r.Context())
	if err != nil {
		return err
	}
	var lines []string
	for _, bean := range beans {
		if d.fullName(bean) == bean.Name {
			continue
		}
		record, _, _ := strings.Cut(bean.Name, ",")
		if port := portsRecord().FindStringSubmatch(record); port != nil {
			record = "rpc" + strings.ToLower(port[1])
		}
		all := d.describe(bean)
		var labels []string
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if tag, ok := strings.CutPrefix(name, "tag."); ok {
				labels = append(labels, notInAName().ReplaceAllString(strings.ToLower(tag), "_")+`="`+labelEscaper.Replace(fmt.Sprint(all[name]))+`"`)
			}
		}
		for name, value := range all {
			switch value.(type) {
			case int, int32, int64, uint32, uint64, float32, json.Number:
				if !strings.HasPrefix(name, "tag.") {
					lines = append(lines, fmt.Sprintf("%s_%s{%s} %v\n", snakeCase(record), snakeCase(name), strings.Join(labels, ","), value))
				}
			}
		}
	}
	slices.Sort(lines)
	rest.Send(w, r, http.StatusOK, rest.Text, []byte(strings.Join(lines, "")))
	return nil
}
