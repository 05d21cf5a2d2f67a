package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/hadoop/writable"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/resourcemanager/renewer"
	"github.com/clew-project/clew/internal/wire"
)

const tokenKeysSizeKey = "yarn.resourcemanager.delegation-token.max-conf-size-bytes"

type renewalSettings struct {
	renewer.Settings
	sweepInterval time.Duration
	maxKeysBytes  int
}

func readRenewalSettings(r *conf.Reader, nodeExpiry time.Duration) renewalSettings {
	const prefix = "yarn.resourcemanager."
	s := renewalSettings{
		Settings: renewer.Settings{
			Timeout:       conf.Positive(r, r.Millis, prefix+"delegation-token-renewer.thread-timeout"),
			RetryInterval: conf.Positive(r, r.Millis, prefix+"delegation-token-renewer.thread-retry-interval"),
			AlwaysCancel:  r.Bool(prefix + "delegation-token.always-cancel"),
		},
		sweepInterval: conf.Positive(r, r.Millis, prefix+"delayed.delegation-token.removal-interval-ms"),
		maxKeysBytes:  r.Int(tokenKeysSizeKey),
	}
	if key := prefix + "delegation-token-renewer.thread-retry-max-attempts"; r.IsSet(key) {
		s.MaxTries = 1 + max(r.Int(key), 0)
	}
	if r.Bool("yarn.log-aggregation-enable") {
		s.Linger = nodeExpiry
	}
	if r.Bool(prefix + "proxy-user-privileges.enabled") {
		s.Replace = conf.Positive(r, r.Millis, prefix+"system-credentials.valid-time-remaining")
	}
	return s
}

func (rm *ResourceManager) startRenewing(apps []lifecycle.StoredApp) {
	if !rm.identity.Kerberos {
		return
	}
	rm.renewer = renewer.New(rm.running, rm.settings.renewal.Settings, issuers{rm}, rm.log)
	for _, app := range apps {
		if !app.Record.State.Final() {
			rm.renewFor(&app.Record, app.Submission.Context)
		}
	}
	rm.workers.Go(func() { rm.repeat(rm.settings.renewal.sweepInterval, "the applications' tokens", rm.sweepTokens) })
}

// followTokens tells the renewer of the submissions and the ends that have just been stored.
func (rm *ResourceManager) followTokens(changes lifecycle.Changes) {
	if rm.renewer == nil {
		return
	}
	for _, id := range changes.RemovedApps {
		rm.renewer.End(id)
	}
	for _, change := range changes.Apps {
		if change.Context != nil {
			rm.renewFor(change.Record, change.Context)
		}
		if change.Record.State.Final() {
			rm.renewer.End(change.Record.ID)
		}
	}
}

// renewFor takes a submission that checkSubmission has passed.
func (rm *ResourceManager) renewFor(app *lifecycle.AppRecord, submission []byte) {
	var submitted pb.ApplicationSubmissionContext
	badSubmission := proto.Unmarshal(submission, &submitted)
	credentials, badTokens := token.ParseCredentials(submitted.GetAmContainerSpec().GetTokens())
	keys, badKeys := rm.readTokenKeys(submitted.GetAmContainerSpec().GetTokensConf())
	if err := errors.Join(badSubmission, badTokens, badKeys); err != nil {
		rm.log.Warn("cannot read all of an application's tokens", "application", app.ID, "error", err)
	}
	rm.renewer.Add(renewer.App{ID: app.ID, User: app.User, Credentials: credentials, Keys: keys, CancelAtEnd: submitted.GetCancelTokensWhenComplete()})
}

// sweepTokens spares those with which a live node has yet to upload logs.
func (rm *ResourceManager) sweepTokens() error {
	for batch := range slices.Chunk(rm.renewer.Ended(), pageSize) {
		uploading, err := query(rm.running, rm.owner, func(m *lifecycle.Manager) ([]model.AppID, error) {
			return slices.DeleteFunc(batch, func(id model.AppID) bool { return !m.UploadingLogs(id) }), nil
		})
		if err != nil {
			return nil // the daemon is stopping
		}
		rm.renewer.KeepAlive(uploading)
	}
	rm.renewer.Sweep()
	return nil
}

// exchangeTokens hears which tokens a node still needs, and gives it those that the ResourceManager has fetched.
func (rm *ResourceManager) exchangeTokens(request *pb.NodeHeartbeatRequest, response *pb.NodeHeartbeatResponse) {
	if rm.renewer == nil {
		return
	}
	if needed := request.GetNodeStatus().GetKeepAliveApplications(); len(needed) > 0 {
		rm.renewer.KeepAlive(wire.Each(needed, wire.AppID))
	}
	sequence, credentials := rm.renewer.ForNode(request.GetTokenSequenceNo())
	response.TokenSequenceNo, response.SystemCredentialsForApps = &sequence, credentials
}

func (rm *ResourceManager) fetchedTokens(id model.AppID) token.Credentials {
	if rm.renewer == nil {
		return token.Credentials{}
	}
	ctx, cancel := context.WithTimeout(rm.running, rm.settings.renewal.Timeout)
	defer cancel()
	return rm.renewer.ForMaster(ctx, id)
}

// withTokenProblems adds failed renewals to an application's diagnostics, long before they make it fail.
func (rm *ResourceManager) withTokenProblems(id model.AppID, diagnostics string) string {
	if rm.renewer == nil {
		return diagnostics
	}
	problems := rm.renewer.Problems(id)
	return strings.TrimSpace(diagnostics + "\n" + strings.Join(problems[:min(len(problems), maxTokenProblems)], "\n"))
}

const maxTokenProblems = 3

// locatingKey matches the keys that say where another cluster's NameNodes are. An application may set no other:
// with a pattern of principals of its own, it could have the daemon show a ticket to a server that the operator has ruled out.
var locatingKey = lazy.Regexp(`^dfs\.(nameservices|ha\.namenodes\..*|namenode\.rpc-address.*)$`)

// readTokenKeys reads a Hadoop Configuration in its Writable form, which a job sends along with tokens of other clusters.
func (rm *ResourceManager) readTokenKeys(encoded []byte) (keys []conf.Property, _ error) {
	if limit := rm.settings.renewal.maxKeysBytes; len(encoded) > limit {
		return nil, fmt.Errorf("the settings for the submission's tokens have %d bytes, and %s is %d", len(encoded), tokenKeysSizeKey, limit)
	} else if len(encoded) == 0 {
		return nil, nil
	}
	r := writable.NewReader(encoded)
	for range r.Count(len(encoded)) {
		// A variable would let the job send the daemon's own settings to a host of its choice.
		if p := (conf.Property{Key: r.Text(), Value: r.Text()}); locatingKey().MatchString(p.Key) && !strings.Contains(p.Value, "${") {
			keys = append(keys, p)
		}
		for sources := r.Int32(); sources > 0 && r.Err() == nil; sources-- {
			r.Skip(int(max(r.Int32(), 0)))
		}
	}
	if err := r.Err(); err != nil {
		return nil, fmt.Errorf("the settings for the submission's tokens cannot be read: %w", err)
	}
	return keys, nil
}
