package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/codemode"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// need is who may run an operation. The zero value admits only a full admin.
type need struct {
	// rights are those of which any one will do.
	rights []config.Right
	// everywhere marks an operation that cannot be held to some tenants.
	everywhere bool
	// anyPerson marks one that also a person with no rights may run. It decides itself what is theirs.
	anyPerson bool
}

var (
	fullAdmin      = need{}
	mayReadAll     = need{rights: []config.Right{config.RightRead}, everywhere: true}
	mayRead        = needAny(config.RightRead)
	mayReadPolicy  = needAny(config.RightRead, config.RightKeys, config.RightConfig)
	mayReadConfig  = needAny(config.RightRead, config.RightConfig)
	mayConfigure   = needAny(config.RightConfig)
	mayListKeys    = needAny(config.RightRead, config.RightKeys)
	mayMakeKeys    = needAny(config.RightKeys)
	maySeeRequests = need{rights: []config.Right{config.RightRead, config.RightApprove}, anyPerson: true}
	mayDecide      = need{rights: []config.Right{config.RightApprove}, anyPerson: true}
)

func needAny(rights ...config.Right) need { return need{rights: rights} }

// operator is someone who runs one operation.
type operator struct {
	snapshot.Operator
	// reach has the tenants in which they may run it. The operation must show and change nothing of any other.
	reach config.Reach
	// emails are all that they have been seen with. Only withEmails sets them.
	emails []string
}

// authorize refuses someone who may not run the operation in any tenant.
func (op operation) authorize(who snapshot.Operator) (operator, error) {
	by := operator{Operator: who, reach: who.Rights.Reach(op.need.rights...)}
	by.reach.All = by.reach.All || who.Rights.Full()
	if op.effect != reads && who.Access != config.AccessWrite {
		by.reach = config.Reach{}
	}
	switch {
	case by.reach.All || !by.reach.Empty() && !op.need.everywhere:
		return by, nil
	case op.need.anyPerson && who.Subject != "":
		return by, nil
	case op.effect != reads && who.Access != config.AccessWrite:
		return by, forbidden("this changes or runs something, and the admin access is %q", who.Access)
	}
	return by, forbidden("%s needs %v", op.name, op.need)
}

func (n need) String() string {
	if len(n.rights) == 0 {
		return "a full admin"
	}
	var names []string
	for _, right := range n.rights {
		names = append(names, fmt.Sprintf("%q", right))
	}
	text := "the right " + strings.Join(names, " or ")
	if n.everywhere {
		text += " in all tenants"
	}
	return text
}

// Refused names the operations that someone may not run.
func (a *Admin) Refused(who snapshot.Operator) (names []string) {
	for _, op := range a.operations {
		if _, err := op.authorize(who); err != nil {
			names = append(names, op.name)
		}
	}
	return names
}

// Reaches returns the operations that someone may run, each with the tenants in which they may.
func (a *Admin) Reaches(who snapshot.Operator) map[string]config.Reach {
	reaches := map[string]config.Reach{}
	for _, op := range a.operations {
		if by, err := op.authorize(who); err == nil {
			reaches[op.name] = by.reach
		}
	}
	return reaches
}

// checkTenant refuses a tenant beyond the operator's reach, in the same words whether or not it exists.
func (by operator) checkTenant(tenant string) error {
	if by.reach.Has(tenant) {
		return nil
	}
	return forbidden("name a tenant in which you may do this: %s", listOrNone(by.reach.Tenants))
}

// tenantsOf returns the tenants that an optional filter leaves the operator, which is nil for all.
func (by operator) tenantsOf(filter string) ([]string, error) {
	if filter != "" {
		return []string{filter}, by.checkTenant(filter)
	}
	return by.tenants(), nil
}

// tenants returns the operator's reach as a filter, which is nil for all.
func (by operator) tenants() []string {
	if by.reach.All {
		return nil
	}
	return by.reach.Tenants
}

// seesPlace reports whether a part of the configuration is within the operator's reach.
func (by operator) seesPlace(at overlay.Place) bool {
	return by.reach.All || at.Section == tenantsSection && by.reach.Has(at.Name)
}

// seesServer reports whether one of the operator's tenants may use anything of a server.
func (a *Admin) seesServer(by operator, server string) bool {
	settings := a.Snapshots.Settings()
	for _, tenant := range by.reach.Tenants {
		if settings.PolicyFor(auth.Local(tenant)).Reaches(server) {
			return true
		}
	}
	return by.reach.All
}

// hiddenServers returns a test for the servers that the operator may not see, or nil if they may see all.
func (a *Admin) hiddenServers(by operator) func(server string) bool {
	if by.reach.All {
		return nil
	}
	hidden := map[string]bool{codemode.Server: false} // no list hides it
	return func(server string) bool {
		if _, known := hidden[server]; !known {
			hidden[server] = !a.seesServer(by, server)
		}
		return hidden[server]
	}
}

// visibleWarnings leaves out those about a pattern that matches no server, since their absence confirms a name.
func (by operator) visibleWarnings(warnings []string) []string {
	if by.reach.All {
		return warnings
	}
	return slices.DeleteFunc(slices.Clone(warnings), func(warning string) bool {
		return strings.Contains(warning, "which matches no server")
	})
}

func forbidden(format string, args ...any) error {
	return wire.Errorf(wire.CodeForbidden, format, args...)
}
