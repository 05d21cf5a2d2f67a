// Package describe finds a node's own partition and attributes, in its configuration or by a script.
package describe

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/nodemanager/script"
)

// Provider gives one of the two descriptions. It is nil where the node has none to give.
type Provider[Description any] struct {
	Fetch func(context.Context) (*Description, error)
	// Every is how often to fetch, if positive. Resend is how often to repeat a description that has not changed.
	Every, Resend time.Duration
}

var attributePattern = lazy.Regexp(`^(?i)([\w-]+)\s*,\s*STRING\s*,\s*([\w.-]*)$`)

// Partition reads yarn.nodemanager.node-labels.provider and its keys.
func Partition(r *conf.Reader) *Provider[pb.NodeLabels] {
	const prefix = "yarn.nodemanager.node-labels."
	configured := []string{r.String(prefix + "provider.configured-node-partition")}
	return provider(r, prefix, "NODE_PARTITION:", configured, func(items []string) (*pb.NodeLabels, error) {
		labels := &pb.NodeLabels{}
		if len(items) > 0 && items[len(items)-1] != "" {
			labels.NodeLabels = []*pb.NodeLabel{{Name: &items[len(items)-1]}}
		}
		return labels, nil
	})
}

// Attributes reads yarn.nodemanager.node-attributes.provider and its keys.
func Attributes(r *conf.Reader) *Provider[pb.NodeAttributes] {
	const prefix = "yarn.nodemanager.node-attributes."
	configured := strings.FieldsFunc(r.String(prefix+"provider.configured-node-attributes"), func(c rune) bool { return c == ':' })
	return provider(r, prefix, "NODE_ATTRIBUTE:", configured, func(items []string) (*pb.NodeAttributes, error) {
		attributes := &pb.NodeAttributes{}
		for _, item := range items {
			parts := attributePattern().FindStringSubmatch(strings.TrimSpace(item))
			if parts == nil {
				return nil, fmt.Errorf("the attribute %.200q is not NAME,STRING,VALUE", item)
			}
			attributes.NodeAttributes = append(attributes.NodeAttributes, &pb.NodeAttribute{
				AttributeKey:  &pb.NodeAttributeKey{AttributePrefix: new("nm.yarn.io"), AttributeName: &parts[1]},
				AttributeType: pb.NodeAttributeType_STRING.Enum(), AttributeValue: &parts[2],
			})
		}
		return attributes, nil
	})
}

// provider takes the items from the configuration, or from the lines of a script that begin with marker.
func provider[D any](r *conf.Reader, prefix, marker string, configured []string, parse func([]string) (*D, error)) *Provider[D] {
	p := &Provider[D]{Resend: r.Millis(prefix + "resync-interval-ms")}
	switch strings.ToLower(r.String(prefix + "provider")) {
	case "":
		return nil
	case "config":
		description, err := parse(configured)
		if err != nil {
			r.Fail(prefix+"provider", fmt.Sprintf("a valid configured value beside it: %v", err))
		}
		p.Fetch = func(context.Context) (*D, error) { return description, nil }
	case "script":
		run := script.Script{
			Path: r.String(prefix + "provider.script.path"), Args: r.List(prefix + "provider.script.opts"), Timeout: r.Millis(prefix + "provider.fetch-timeout-ms"),
		}
		if run.Path == "" {
			r.Fail(prefix+"provider.script.path", "the script to run")
		}
		p.Every = r.Millis(prefix + "provider.fetch-interval-ms")
		p.Fetch = func(ctx context.Context) (*D, error) {
			lines, err := run.Lines(ctx)
			if err != nil {
				return nil, err
			}
			var items []string
			for _, line := range lines {
				if item, marked := strings.CutPrefix(line, marker); marked {
					items = append(items, strings.TrimSpace(item))
				}
			}
			return parse(items)
		}
	default:
		r.Fail(prefix+"provider", "config or script")
		return nil
	}
	return p
}
