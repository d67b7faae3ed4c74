package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

// The audit line of what is done to a key names the key's owner, so that a search for that person finds it.

// ownerOf returns the owner of a key that has not been revoked, even if it does not work at present.
func ownerOf(callers *keyring.Callers, at keyPlace) string {
	if key, works := callers.Find(at.Tenant, at.Name); works {
		return key.Owner
	}
	for _, key := range callers.Owned() {
		if key.Tenant == at.Tenant && key.Name == at.Name {
			return key.Owner
		}
	}
	return ""
}

// ownership is a key with its owner, so that a key which passes to another is taken from the first.
type ownership struct {
	keyPlace
	owner string
}

func (k ownership) compare(other ownership) int {
	return cmp.Or(
		cmp.Compare(k.Tenant, other.Tenant), cmp.Compare(k.Name, other.Name), cmp.Compare(k.owner, other.owner))
}

// ownedKeys returns the keys that work and have an owner.
func ownedKeys(callers *keyring.Callers) map[ownership]keyring.Key {
	keys := map[ownership]keyring.Key{}
	for _, owned := range callers.Owned() {
		if key, works := callers.Find(owned.Tenant, owned.Name); works && key.Owner != "" {
			keys[ownership{keyPlace{owned.Tenant, key.Name}, key.Owner}] = keyring.Key{Key: key, Tenant: owned.Tenant}
		}
	}
	return keys
}

// changeWithKeys is changeConfig for an edit that may reach the keys of many owners. Each gets a line of its own.
func (a *Admin) changeWithKeys(
	ctx context.Context, by operator, named author, action string, dryRun bool, edit overlay.Edit,
) (overlay.Result, error) {
	var before map[ownership]keyring.Key
	if !dryRun {
		before = ownedKeys(a.Overlay.Latest(ctx).Callers()) // Result.Before follows the keys as they change
	}
	result, err := a.changeConfig(ctx, by, dryRun, edit, &telemetry.Record{Action: action, Approver: named.credit(by)})
	if !result.Applied || result.Section != tenantsSection {
		return result, err
	}
	after := ownedKeys(result.After.Callers())
	all := maps.Clone(before)
	maps.Copy(all, after)
	maps.DeleteFunc(all, func(key ownership, _ keyring.Key) bool { return key.Tenant != result.Name })
	for _, key := range slices.SortedFunc(maps.Keys(all), ownership.compare) {
		path := strings.Join([]string{tenantsSection, key.Tenant, "keys", key.Name}, ".")
		// Another admin may have changed a key meanwhile.
		if action := keyAction(before[key], after[key]); action != "" && overlapsAny(path, result.Changed) {
			a.Telemetry.Audit(telemetry.Record{
				Action: action, Approver: named.credit(by), Tenant: key.Tenant, Caller: key.Name, Owner: key.owner,
				Message: fmt.Sprintf("change %d: %s", result.Change, path),
			})
		}
	}
	return result, err
}

// keyAction names what has become of an owned key, if anything. The zero Key stands for none.
func keyAction(before, after keyring.Key) string {
	terms := func(key keyring.Key) string { return wire.Marshal(describeKey(key)).String() }
	switch {
	case before.Owner == "":
		return "key.added"
	case after.Owner == "":
		return "key.removed"
	case before.SHA256 != after.SHA256 || terms(before) != terms(after):
		return "key.changed"
	}
	return ""
}

// overlapsAny reports whether one of some paths is a path, leads to it, or lies within it.
func overlapsAny(path string, paths []string) bool {
	return slices.ContainsFunc(paths, func(other string) bool {
		return strings.HasPrefix(path+".", other+".") || strings.HasPrefix(other, path+".")
	})
}
