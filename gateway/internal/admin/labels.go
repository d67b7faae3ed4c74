package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy/label"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

// maxListedHolders bounds one list of callers with labels. The rest are found by tenant and name.
const maxListedHolders = 1000

type labelQuery struct {
	Tenant string `json:"tenant,omitempty" jsonschema:"Only this tenant's callers"`
	Caller string `json:"caller,omitempty" jsonschema:"Only the caller with this name, subject, email or id"`
}

type labelList struct {
	Callers []label.Holder `json:"callers"`
	// More counts the callers that did not fit.
	More int `json:"more,omitzero"`
}

func (a *Admin) listLabels(ctx context.Context, by operator, q labelQuery) (labelList, error) {
	tenants, err := by.tenantsOf(q.Tenant)
	if err != nil {
		return labelList{}, err
	}
	if err := a.Snapshots.Settings().CheckTenant(q.Tenant); err != nil {
		return labelList{}, err
	}
	holders, err := a.findHolders(ctx, tenants, q.Caller)
	listed := min(len(holders), maxListedHolders)
	return labelList{Callers: holders[:listed], More: len(holders) - listed}, err
}

// findHolders returns the callers that have labels, in some tenants or with nil in all. name may be empty.
func (a *Admin) findHolders(ctx context.Context, tenants []string, name string) ([]label.Holder, error) {
	ids := []string{name}
	if strings.Contains(name, "@") {
		everyone, err := a.People.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, p := range everyone {
			if !p.Owns(name) {
				continue
			}
			for _, tenant := range p.Tenants {
				ids = append(ids, label.NewCaller(tenant, p.Subject, p.CallerID(tenant)).ID)
			}
		}
	}
	holders, err := a.Labels.List(ctx, func(c label.Caller) bool {
		named := name == "" || c.Name == name || slices.Contains(ids, c.ID)
		return named && (tenants == nil || slices.Contains(tenants, c.Tenant))
	})
	for i := range holders {
		holders[i].Seen = label.Known(holders[i].Seen, a.config().Labels)
	}
	return holders, err
}

type labelsToClear struct {
	author
	Tenant string `json:"tenant,omitempty" jsonschema:"Required unless access is open"`
	Caller string `json:"caller" jsonschema:"A name, a person's subject or email, or an id from labels_list"`
	Reason string `json:"reason,omitempty" jsonschema:"Why, for the audit log"`
}

// clearLabels returns the caller, with the labels that it had.
func (a *Admin) clearLabels(ctx context.Context, by operator, in labelsToClear) (*label.Holder, error) {
	if _, err := a.caller(by, asCaller{Tenant: in.Tenant}); err != nil {
		return nil, err
	}
	if in.Caller == "" {
		return nil, wire.Errorf(wire.CodeInvalidParams, "name a caller; labels_list shows those that have labels")
	}
	holders, err := a.findHolders(ctx, []string{in.Tenant}, in.Caller)
	switch {
	case err != nil:
		return nil, err
	case len(holders) == 0:
		return nil, wire.Errorf(wire.CodeNotFound, "no caller %.200q of this tenant has labels", in.Caller)
	case len(holders) > 1:
		return nil, wire.Errorf(wire.CodeInvalidParams,
			"%d callers are called %.200q; give the id of one, from labels_list", len(holders), in.Caller)
	}
	holder := &holders[0]
	if err := a.Labels.Clear(ctx, holder.Caller); err != nil {
		return nil, err
	}
	line := telemetry.Record{
		Action: "labels.cleared", Approver: in.credit(by), Message: in.Reason,
		Tenant: holder.Tenant, Caller: holder.Name, Seen: wire.Marshal(holder.Seen),
	}
	// A user or a token's subject may have the name of a key.
	key, isKey := a.Overlay.Layers().Callers().Find(holder.Tenant, holder.Name)
	if isKey && snapshot.LabelCaller(auth.KeyCaller(holder.Tenant, key)).ID == holder.ID {
		line.Owner = key.Owner
	}
	a.Telemetry.Audit(line)
	return holder, nil
}
