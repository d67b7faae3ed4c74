package overlay

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Stored keys are no part of a tenant's update. But an operator sees them among the tenant's keys,
// and can add, change and take out keys by giving the tenant a new value. This file joins and parts the two.

// maxShownKeys bounds the stored keys that are shown in a tenant. Past it, one Mask stands for them all.
const maxShownKeys = 2000

func tenantPlace(name string) Place { return Place{tenantsSection, name} }

// tenant describes, for the keyring, a tenant whose value is n.
func (b *base) tenant(at Place, n *tree.Node) keyring.Tenant {
	_, inFile := findTenant(b.file, at.Name)
	// A replica may still have the file from before the commit.
	inFile = inFile || n != nil && at.in(b.updates).Committed
	t := keyring.Tenant{Name: at.Name, InFile: inFile, Taken: map[string]bool{}}
	for _, caller := range callersOf(n) {
		t.Taken[caller.TextOf("name")] = true
	}
	return t
}

// storedKeys returns, by name, the stored keys of what is at a place. Only a tenant has any.
func (b *base) storedKeys(at Place) []*keyring.Record {
	n := b.updated(at)
	if n == nil || at.Section != tenantsSection || at.Name == "" {
		return nil
	}
	return b.keys.Stored(b.tenant(at, n))
}

// shown returns what is at a place as an operator sees it, but for the masks.
func (b *base) shown(at Place) *tree.Node {
	n, stored := b.updated(at), b.storedKeys(at)
	if len(stored) == 0 {
		return n
	}
	keys := slices.Clip(itemsOf(n, "keys"))
	if len(stored) > maxShownKeys {
		return withItems(n, "keys", append(keys, tree.Text(Mask)))
	}
	for _, key := range stored {
		keys = append(keys, key.Node())
	}
	return withItems(n, "keys", keys)
}

// keyPaths returns the paths of some keys of a tenant or, if they are many, that of the list.
func keyPaths(tenant string, keys []*keyring.Record) (paths []string) {
	if len(keys) > maxShownKeys {
		return []string{tenantsSection + "." + tenant + ".keys"}
	}
	for _, key := range keys {
		if key.Name != "" { // a user's record has none
			paths = append(paths, callerPath(tenant, "keys", key.Name))
		}
	}
	return slices.Compact(paths) // a rotation has two records
}

// proposeTenant returns the proposal that gives a tenant a value. The callers that it leaves out are revoked.
func (b *base) proposeTenant(at Place, given *tree.Node) (proposal, error) {
	var kept []*keyring.Record
	isMask := func(key *tree.Node) bool { return key.Kind == tree.Scalar && key.Text == Mask }
	if keys := itemsOf(given, "keys"); slices.ContainsFunc(keys, isMask) {
		kept = b.storedKeys(at)
		given = withItems(given, "keys", slices.DeleteFunc(slices.Clone(keys), isMask))
	}
	wanted, err := unmasked(given, b.shown(at), at.path())
	if err != nil {
		return proposal{}, err
	}
	for _, caller := range callersOf(wanted) {
		if b.keys.Refuses(b.hashOf(caller)) {
			return proposal{}, fmt.Errorf("the credential of %s has been revoked; give a new one",
				tree.QuoteKey(cmp.Or(caller.TextOf("name"), "a key")))
		}
	}

	// A tenant that an update has removed takes up the file's callers again.
	current := cmp.Or(b.updated(at), b.entry(at))
	wanted, toStore := b.splitKeys(wanted, current)
	configured := map[keyring.Hash]bool{}
	for _, caller := range callersOf(wanted) {
		configured[b.hashOf(caller)] = true
	}
	change, stored, err := b.keys.Replace(b.tenant(at, wanted), kept, toStore, configured)
	if err != nil {
		return proposal{}, err
	}
	for _, caller := range callersOf(current) {
		hash := b.hashOf(caller)
		switch {
		case configured[hash] || stored[hash]:
		case caller.Child("password_hash") == nil:
			change.Records = append(change.Records, keyring.NewRevocation(at.Name, caller.TextOf("name"), hash))
		default:
			change.Records = append(change.Records, &keyring.Record{Hash: hash, State: keyring.Revoked, Tenant: at.Name})
		}
	}

	// What is revoked is no longer the file's, so it needs no patch, and a user who takes over its name is stored whole.
	left := newBase(b.file, b.updates, b.keys.With(change.Records)).entry(at)
	return proposal{update: Update{Place: at, Patch: patchOf(at.path(), left, wanted)}, keys: change}, nil
}

// splitKeys leaves in a tenant the keys that it has under the same name in configured, and returns the others.
func (b *base) splitKeys(tenant, configured *tree.Node) (_ *tree.Node, others []*tree.Node) {
	hashes := map[string]keyring.Hash{}
	for _, key := range itemsOf(configured, "keys") {
		hashes[key.TextOf("name")] = b.hashOf(key)
	}
	var kept []*tree.Node
	for _, key := range itemsOf(tenant, "keys") {
		hash := b.hashOf(key)
		name := cmp.Or(key.TextOf("name"), config.DefaultKeyName(hash))
		if hashes[name] != hash {
			others = append(others, key)
			continue
		}
		if key.Child("key") != nil && b.hashes[spelling(key)] != hash {
			// The key itself was given, and only its hash is ever stored.
			key = key.With("key", nil).With("sha256", tree.Text(hex.EncodeToString(hash[:])))
		}
		kept = append(kept, key.With("name", tree.Text(name)))
	}
	return withItems(tenant, "keys", kept), others
}

// endOvertakenKeys returns set with the stored keys removed that the file has overtaken: it has lost their
// tenant, or has gained a tenant or a caller of the same name. So they stay dead if that edit is taken back.
func (o *Overlay) endOvertakenKeys(b *base, set *updateSet) *updateSet {
	for _, name := range o.ring.Tenants() {
		u := tenantPlace(name).in(set.Updates)
		tenant := b.tenant(u.Place, b.updated(u.Place))
		removals, lost := b.keys.Overtaken(tenant)
		if len(removals) == 0 {
			continue
		}
		for _, key := range lost {
			path := callerPath(name, "keys", key.Name)
			if key.TenantInFile != tenant.InFile {
				path = tenantsSection + "." + name
			}
			if !slices.Contains(u.EndedKeys, path) {
				u.EndedKeys = append(slices.Clip(u.EndedKeys), path)
			}
		}
		o.ring.Stamp(removals)
		set = set.withRecords(removals).successor()
		set.Updates = replaced(set.Updates, u)
		// No undo may bring back a key that an earlier change took out.
		set.History = slices.Clone(set.History)
		for i, c := range set.History {
			if c.Before.Place == u.Place && !c.KeysOnly {
				set.History[i].KeyTime = 0
			}
		}
	}
	return set
}
