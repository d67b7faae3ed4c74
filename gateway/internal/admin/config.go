package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/diff"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

const (
	serversSection = "mcpServers"
	tenantsSection = "tenants"
)

type sectionReport struct {
	overlay.Section
	Entries []string `json:"entries,omitempty"`
}

type sectionList struct {
	Access   config.Access   `json:"access"`
	Sections []sectionReport `json:"sections"`
	// Skipped are the updates that no longer fit the file, or that it has overtaken, and why.
	Skipped []string `json:"skipped,omitempty"`
}

func (a *Admin) listSections(ctx context.Context, by operator, _ struct{}) (sectionList, error) {
	layers := a.Overlay.Latest(ctx)
	list := sectionList{Access: by.Access, Skipped: layers.Skipped(by.tenants()...)}
	for _, s := range overlay.Sections() {
		report := sectionReport{Section: s}
		if s.Named {
			report.Entries = slices.DeleteFunc(layers.Names(s.Name), func(name string) bool { return !by.reach.Has(name) })
		}
		if by.reach.All || s.Name == tenantsSection {
			list.Sections = append(list.Sections, report)
		}
	}
	return list, nil
}

func (a *Admin) getConfig(ctx context.Context, by operator, at overlay.Place) (overlay.Value, error) {
	if !by.seesPlace(at) {
		return overlay.Value{}, forbidden(`you may read only section "tenants", with the name %s`, listOrNone(by.tenants()))
	}
	value, err := a.Overlay.Latest(ctx).Show(at)
	if err != nil {
		return value, err
	}
	if at.Name != "" && value.Source == "default" && len(value.Skipped) == 0 {
		return value, wire.Errorf(wire.CodeNotFound, "section %q has no entry %.200q", at.Section, at.Name)
	}
	return value, nil
}

type configChange struct {
	overlay.Place
	author
	Value   jsontext.Value `json:"value,omitzero" jsonschema:"The whole new value; null removes it"`
	Remove  bool           `json:"remove,omitempty" jsonschema:"Remove it"`
	Reset   bool           `json:"reset,omitempty" jsonschema:"Drop its updates, and go back to what the file says"`
	Version string         `json:"version,omitempty" jsonschema:"From config_get: refuse if changed since. With new: refuse if it exists"`
	trial
	Connect bool `json:"connect,omitempty" jsonschema:"With dry_run, for a URL server: connect to it, and show its tools"`
}

func (c configChange) edit() overlay.Edit {
	hasValue := len(c.Value) > 0
	isNull := string(c.Value) == "null"
	switch {
	case c.Reset && !c.Remove && !hasValue:
		return overlay.Reset(c.Place)
	case !c.Reset && (isNull || c.Remove && !hasValue):
		return overlay.Set(c.Place, []byte("null"))
	case !c.Reset && !c.Remove && hasValue:
		return overlay.Set(c.Place, c.Value)
	}
	return nil
}

type updateResult struct {
	overlay.Result
	// Diff is set by a dry run.
	Diff *diff.Report `json:"diff,omitempty"`
	// NotReplayed says why the history could not be read for it.
	NotReplayed string `json:"not_replayed,omitempty"`
	// Connection is set by one that connects.
	Connection *connectionReport `json:"connection,omitempty"`
}

func (a *Admin) updateConfig(ctx context.Context, by operator, c configChange) (result updateResult, err error) {
	edit := c.edit()
	if edit == nil {
		return result, wire.Errorf(wire.CodeInvalidParams, `give exactly one of "value", "remove" and "reset"`)
	}
	if err := c.check(); err != nil {
		return result, err
	}
	if c.Connect && !c.DryRun {
		return result, wire.Errorf(wire.CodeInvalidParams, `"connect" is only for a dry run; add "dry_run": true`)
	}
	edit, err = by.limit(c.Place, overlay.IfVersion(c.Place, c.Version, edit))
	if err != nil {
		return result, err
	}
	result.Result, err = a.changeWithKeys(ctx, by, c.author, "config.updated", c.DryRun, edit)
	if err != nil || !c.DryRun {
		return result, err
	}
	var probed map[string]snapshot.Listed
	if c.Connect {
		result.Connection, err = a.testConnection(ctx, c.credit(by), result.Result)
		if err != nil {
			return result, err
		}
		probed = map[string]snapshot.Listed{result.Name: result.Connection.listed}
	}
	err = a.review(ctx, by, &result, c.Since, probed)
	return result, err
}

// limit holds the edit of a place to what the operator may do there.
func (by operator) limit(at overlay.Place, edit overlay.Edit) (overlay.Edit, error) {
	if by.Rights.Full() {
		return edit, nil
	}
	if at.Section != tenantsSection {
		return nil, forbidden(`only a full admin can change any section but "tenants"`)
	}
	return overlay.Delegated(at.Name, edit), by.checkTenant(at.Name)
}

// checkWritable refuses a change of the configuration or of keys. The local
// socket has write access whatever admin.access is, but not to these.
func (a *Admin) checkWritable() error {
	if access := a.config().Admin.Access; access != config.AccessWrite {
		return wire.Errorf(wire.CodeForbidden,
			"the configuration can be changed only with admin.access: write, and it is %q", access)
	}
	return nil
}

// changeConfig makes an edit. line says who does what, and the edit may add to it.
func (a *Admin) changeConfig(
	ctx context.Context, by operator, dryRun bool, edit overlay.Edit, line *telemetry.Record,
) (overlay.Result, error) {
	if err := a.checkWritable(); err != nil {
		return overlay.Result{}, err
	}
	result, err := a.Overlay.Change(ctx, line.Approver, dryRun, edit)
	a.auditChange(line, result)
	result.Warnings = by.visibleWarnings(result.Warnings)
	return result, err
}

// auditChange records which paths a change has set, but not their values.
func (a *Admin) auditChange(line *telemetry.Record, result overlay.Result) {
	if !result.Applied {
		return
	}
	line.Name = result.String()
	line.Message = fmt.Sprintf("change %d: %s", result.Change, listOrNone(result.Changed))
	if result.Section == tenantsSection {
		line.Tenant = result.Name
	}
	a.Telemetry.Audit(*line)
}

type configHistory struct {
	Changes []overlay.HistoryEntry `json:"changes"`
}

func (a *Admin) readHistory(ctx context.Context, by operator, _ struct{}) (configHistory, error) {
	hidden := func(c overlay.HistoryEntry) bool { return !by.seesPlace(c.Place) }
	return configHistory{slices.DeleteFunc(a.Overlay.Latest(ctx).History(), hidden)}, nil
}

func (a *Admin) exportConfig(ctx context.Context, by operator, _ struct{}) (overlay.Export, error) {
	return a.Overlay.Export(ctx, by.seesPlace)
}

type undoInput struct {
	author
	Change int `json:"change,omitempty" jsonschema:"Its number in config_history; by default the latest"`
	trial
}

func (a *Admin) undoConfig(ctx context.Context, by operator, u undoInput) (result updateResult, err error) {
	if err := u.check(); err != nil {
		return result, err
	}
	edit, err := a.undoFor(ctx, by, u.Change)
	if err != nil {
		return result, err
	}
	result.Result, err = a.changeWithKeys(ctx, by, u.author, "config.undone", u.DryRun, edit)
	if err == nil && u.DryRun {
		err = a.review(ctx, by, &result, u.Since, nil)
	}
	return result, err
}

// undoFor returns the edit that takes back a change or, with 0, the latest that is the operator's to take back.
func (a *Admin) undoFor(ctx context.Context, by operator, change int) (overlay.Edit, error) {
	if by.Rights.Full() {
		return overlay.Undo(change), nil
	}
	layers := a.Overlay.Latest(ctx)
	theirs := func(at overlay.Place) bool { return at.Section == tenantsSection && by.seesPlace(at) }
	change = cmp.Or(change, layers.LatestChange(theirs))
	for _, c := range layers.History() {
		if c.Change == change && theirs(c.Place) {
			return overlay.Delegated(c.Name, overlay.Undo(change)), nil
		}
	}
	return nil, forbidden("your tenants have no such change to undo")
}
