package admin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/pins"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

// describedChange is a change with its difference worked out.
type describedChange struct {
	pins.Change
	Difference string `json:"difference"`
}

func describeChange(c pins.Change) describedChange { return describedChange{c, c.Difference()} }

type changeList struct {
	Changes []describedChange `json:"changes"`
}

func describeChanges(changes []pins.Change) (list changeList) {
	for _, c := range changes {
		list.Changes = append(list.Changes, describeChange(c))
	}
	return list
}

type pinQuery struct {
	Server string `json:"server,omitempty" jsonschema:"List only this server's changes"`
	Limit  int    `json:"limit,omitempty" jsonschema:"List at most so many. The counts by server are always whole"`
}

type pinPage struct {
	changeList
	Servers []serverChanges `json:"servers"`
}

// serverChanges stands for all the changes of one server.
type serverChanges struct {
	Server string `json:"server"`
	Count  int    `json:"count"`
	// ID names exactly these changes, so that accepting it accepts no later one.
	ID string `json:"id"`
}

// byServer sums up changes that are sorted by server.
func byServer(changes []pins.Change) (servers []serverChanges) {
	for len(changes) > 0 {
		own := serverChanges{Server: changes[0].Server}
		ids := sha256.New()
		for ; len(changes) > 0 && changes[0].Server == own.Server; changes = changes[1:] {
			own.Count++
			ids.Write([]byte(changes[0].ID))
		}
		own.ID = fmt.Sprintf("%.16x", ids.Sum(nil))
		servers = append(servers, own)
	}
	return servers
}

func (a *Admin) listPins(ctx context.Context, _ operator, q pinQuery) (pinPage, error) {
	if q.Limit < 0 {
		return pinPage{}, wire.Errorf(wire.CodeInvalidParams, "limit must not be negative")
	}
	changes, err := a.Pins.Changes(ctx)
	servers := byServer(changes)
	changes = slices.DeleteFunc(changes, func(c pins.Change) bool { return q.Server != "" && c.Server != q.Server })
	if q.Limit > 0 {
		changes = changes[:min(q.Limit, len(changes))]
	}
	return pinPage{describeChanges(changes), servers}, err
}

type acceptInput struct {
	author
	Names []string `json:"names,omitempty" jsonschema:"Ids from pins_list, servers or server__name. None matches all"`
}

func (a *Admin) acceptPins(ctx context.Context, by operator, input acceptInput) (changeList, error) {
	changes, err := a.Pins.Changes(ctx)
	if err != nil {
		return changeList{}, err
	}
	if len(input.Names) > 0 {
		changes, err = namedChanges(changes, input.Names)
		if err != nil {
			return changeList{}, err
		}
	}
	accepted, err := a.Pins.Accept(ctx, changes)
	for _, c := range accepted {
		record := auditRecord("pin.accepted", c)
		record.Approver = input.credit(by)
		a.Telemetry.Audit(record)
	}
	a.Snapshots.Refresh() // so that they are served by the time that the operator is told
	return describeChanges(accepted), err
}

// namedChanges returns the changes that the names pick, and fails if one picks none.
func namedChanges(changes []pins.Change, names []string) ([]pins.Change, error) {
	setIDs := map[string]string{}
	for _, own := range byServer(changes) {
		setIDs[own.Server] = own.ID
	}
	spelled := func(c pins.Change) string { return c.Server + policy.Separator + c.Name }
	tools := map[string]bool{}
	for _, c := range changes {
		if c.IsTool() {
			tools[spelled(c)] = true
		}
	}
	found := map[string]bool{}
	for _, name := range names {
		found[name] = false
	}

	var picked []pins.Change
	for _, c := range changes {
		own := []string{c.ID, c.Server, setIDs[c.Server]}
		// Whoever accepts a tool by its name has not agreed to a prompt that is called the same.
		if c.IsTool() || !tools[spelled(c)] {
			own = append(own, spelled(c))
		}
		wanted := false
		for _, name := range own {
			if _, given := found[name]; given {
				found[name], wanted = true, true
			}
		}
		if wanted {
			picked = append(picked, c)
		}
	}
	for _, name := range names {
		if !found[name] {
			return nil, wire.Errorf(wire.CodeNotFound, "%.200q names no change; it may have changed again", name)
		}
	}
	return picked, nil
}

func auditRecord(action string, c pins.Change) telemetry.Record {
	message := "change " + c.ID
	if !c.IsTool() {
		message += " (" + c.Kind + ")"
	}
	return telemetry.Record{Action: action, Server: c.Server, Name: c.Name, Message: message}
}

// maxReportedDifference bounds a difference in the log and in an event. "gateway pins" has it whole.
const maxReportedDifference = 16 << 10

// ReportToolChange logs, emits and audits that a definition of any kind is not the one that is pinned.
func (a *Admin) ReportToolChange(c pins.Change) {
	change := describeChange(c)
	change.Difference = clip.Marked(change.Difference, maxReportedDifference, "\n[cut]")
	a.Logger.Warn(`a definition is not the one that is pinned; see "gateway pins"`, "upstream", c.Server,
		"kind", c.Kind, "tool", c.Name, "new", c.New, "hidden", c.Hidden, "difference", change.Difference)
	a.Telemetry.Emit(telemetry.EventToolChanged, change)
	a.Telemetry.Audit(auditRecord(telemetry.EventToolChanged, c))
}
