package router

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/federation"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/scheduler"
)

const (
	partialKey        = prefix + "interceptor.allow-partial-result.enable"
	submissionSizeKey = prefix + "asc-interceptor-max-size"
	proxyKey          = prefix + "webapp.proxy.enable"
)

type settings struct {
	admins                        scheduler.ACL
	partial, deregisters, proxies bool
	cleaning                      time.Duration
	maxFrame                      int
	cachedLists                   int

	// These have YARN's keys only where they are set, as its defaults would refuse or slow what works without them.
	submissionLimit int           // the size that a submission must stay below
	users           int           // whose connections are kept
	retryPause      time.Duration // before the next sub-cluster is tried
}

func readSettings(r *conf.Reader) settings {
	s := settings{
		admins: scheduler.ParseACL(r.ACL("yarn.admin.acl")), partial: r.Bool(partialKey) || r.Bool(prefix+"partial-result.enabled"),
		deregisters: r.Bool(prefix + "deregister.subcluster.enabled"), cleaning: conf.Positive(r, r.Millis, prefix+"subcluster.cleaner.interval.time"),
		proxies: r.Bool(proxyKey), maxFrame: r.Int("ipc.maximum.data.length"), submissionLimit: math.MaxInt32, users: federation.MaxUsers,
	}
	if r.Bool(prefix + "webapp.appsinfo-enabled") {
		s.cachedLists = conf.Positive(r, r.Int, prefix+"webapp.appsinfo-cached-count")
	}
	if r.IsSet(submissionSizeKey) {
		if s.submissionLimit = parseSize(r.String(submissionSizeKey)); s.submissionLimit == 0 {
			r.Fail(submissionSizeKey, "a size with a unit, such as 512KB or 1MB")
		}
	}
	if key := prefix + "pipeline.cache-max-size"; r.IsSet(key) {
		s.users = conf.Positive(r, r.Int, key)
	}
	if key := prefix + "submit.interval.time"; r.IsSet(key) {
		s.retryPause = r.Millis(key)
	}
	return s
}

var sizeForm = lazy.Regexp(`^([0-9.]+) *(b|bytes|[kmgtpe]b?|(?:kilo|mega|giga|tera|peta|exa)bytes)$`)

// parseSize reads Hadoop's notation, whose units are powers of 1,024. It returns 0 for anything else.
func parseSize(text string) int {
	parts := sizeForm().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // 0 if it is none
	return int(min(math.Ldexp(number, 10*strings.IndexByte("bkmgtpe", parts[2][0])), math.MaxInt32))
}
