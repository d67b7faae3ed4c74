package admin

import (
	"context"
	"maps"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/diff"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

// trial is part of the input of an operation that can be tried first.
type trial struct {
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"Show the result, and who gains and loses which tools, without making the change"`
	Since  string `json:"since,omitempty" jsonschema:"With dry_run: replay the calls since this time, day or age, such as 7d"`
}

func (t trial) check() error {
	if t.Since != "" && !t.DryRun {
		return wire.Errorf(wire.CodeInvalidParams, `"since" is only for a dry run; add "dry_run": true`)
	}
	return nil
}

// review completes the result of a dry run. A history that cannot be read must not keep an operator from a change.
func (a *Admin) review(
	ctx context.Context, by operator, result *updateResult, since string, probed map[string]snapshot.Listed,
) (err error) {
	result.Diff, err = a.compareLayers(ctx, by, result.Result, since, probed)
	if since == "" || wire.CodeOf(err) != wire.CodeUnavailable {
		return err
	}
	result.NotReplayed = err.Error()
	if result.Diff, err = a.compareLayers(ctx, by, result.Result, "", probed); err != nil {
		return err
	}
	result.Diff.Complete = false
	return nil
}

// compareLayers says what a change would do, by what the running servers list and what probes have found.
func (a *Admin) compareLayers(
	ctx context.Context, by operator, change overlay.Result, since string, probed map[string]snapshot.Listed,
) (*diff.Report, error) {
	options := diff.Options{Tenants: by.tenants()}
	if !by.Rights.Full() {
		options.Tenants = []string{change.Name} // nothing else can change, and their rights may differ by tenant
	}
	if since != "" {
		var err error
		if options.Calls, err = a.recordedCalls(ctx, by, change.Place, since); err != nil {
			return nil, err
		}
	}
	running := a.Snapshots.WaitDuringStartup(ctx, nil, nil)
	after := sideOf(change.After, change.Place, running)
	maps.Copy(after.Listings, probed)
	return diff.Compare(ctx, sideOf(change.Before, change.Place, running), after, options)
}

func sideOf(layers *overlay.Layers, changed overlay.Place, running *snapshot.Snapshot) diff.Side {
	side := diff.Side{Config: layers.Config(), Listings: map[string]snapshot.Listed{}}
	listings := running.Listings()
	for name, same := range snapshot.SameServers(running.Config, side.Config) {
		side.Listings[name] = listings[name]
		if !same {
			side.Listings[name] = snapshot.Listed{Doubt: "it is new or changed, and this dry run has not connected to it"}
		}
	}
	keys := map[string][]config.Key{}
	for _, tenant := range side.Config.Tenants {
		// A change of one tenant cannot touch the keys of the others, of which there may be 200,000.
		if changed.Section == tenantsSection && changed.Name != tenant.Name {
			continue
		}
		for key := range layers.Callers().All(tenant.Name) {
			keys[tenant.Name] = append(keys[tenant.Name], key.Key)
		}
	}
	side.Keys = func(tenant string) []config.Key { return keys[tenant] }
	return side
}

// recordedCalls returns the calls that a change can concern.
func (a *Admin) recordedCalls(ctx context.Context, by operator, at overlay.Place, from string) (diff.Calls, error) {
	if !by.Rights.Full() && !by.Rights.Reach(config.RightRead).Has(at.Name) {
		return nil, forbidden(`"since" reads the history, which needs %v`, mayRead)
	}
	h, err := a.openHistory(timeSpan{Since: from})
	if err != nil {
		return nil, err
	}
	query := history.Selection{Since: h.since, Hides: a.hiddenServers(by)}
	if at.Section == tenantsSection {
		query.Tenant = at.Name
	}
	return func(visit func([]byte)) (history.Span, error) {
		span, err := h.Scan(ctx, query, func(_, line []byte) { visit(line) })
		if err != nil {
			return span, historyError(err)
		}
		return span, nil
	}, nil
}
