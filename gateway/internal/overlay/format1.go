package overlay

import (
	"maps"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// In format 1, a tenant's update held the keys that were made at run time, and the revocations.
// Such a record is converted as it is read, and stays in the store as it is until the first change.
// So replicas of the release that wrote it go on serving beside this one, until they would miss something.

// supersedes reports whether s is in format 1 and came from other. Such a set has no record of a key
// or revocation that an undo took away, so other's must not be joined with its own.
func (s *updateSet) supersedes(other *updateSet) bool {
	return s.Format == 1 && other.Format <= 1 && s.includes(other)
}

func (s *updateSet) convertFormat1() {
	// These have, for each place, what the change that is being converted led to.
	patchAfter, keysAfter := map[Place]*Patch{}, map[Place][]*keyring.Record{}
	for i := range s.Updates {
		at := s.Updates[i].Place
		keysAfter[at] = s.Updates[i].takeKeys(s.Version)
		patchAfter[at] = s.Updates[i].Patch
		s.Keys = s.Keys.With(keysAfter[at])
	}
	s.Updates = slices.DeleteFunc(s.Updates, Update.isEmpty)
	for i := range slices.Backward(s.History) {
		c := &s.History[i]
		at := c.Before.Place
		keys := c.Before.takeKeys(s.Version)
		// Format 1 has no record of each change of a key, so there is none for an undo to take back.
		c.Final = !equal(keys, keysAfter[at])
		c.KeysOnly = c.Final && equal(c.Before.Patch, patchAfter[at])
		patchAfter[at], keysAfter[at] = c.Before.Patch, keys
	}
	// To note an export when it is made would change the stored format.
	for i, u := range s.Updates {
		s.Updates[i].Patch = u.Patch.exportedAs(nil, u.path())
	}
}

// takeKeys takes the keys and revocations out of an update, and returns their records. It leaves what the
// file has overtaken, which is dead, and what depends on the file: edits of its keys, and a key with a variable.
func (u *Update) takeKeys(version int) (records []*keyring.Record) {
	add := func(record *keyring.Record) {
		record.Time = int64(version) // earlier than any record of this release
		records = append(records, record)
	}
	take := func(n *tree.Node) bool {
		if hasVariable(string(n.JSON(false))) {
			return false
		}
		// It was checked before it was stored. A key that does not decode never worked.
		if key, _, err := new(config.Config).DecodeKey(n); err == nil {
			add(keyring.NewKey(u.Name, u.Patch.Set == "" || u.Patch.Was != "", key))
		}
		return true
	}
	switch p := u.Patch; {
	case u.Section != tenantsSection || p == nil || !p.Ended.IsZero():
	case p.Set != "":
		tenant := p.apply(nil, u.Name)
		others := slices.DeleteFunc(slices.Clone(itemsOf(tenant, "keys")), take)
		p.Set = string(withItems(tenant, "keys", others).JSON(false))
	case p.Members["keys"] != nil && p.Members["keys"].List && p.Members["keys"].Ended.IsZero():
		keys := p.Members["keys"]
		for _, name := range slices.Sorted(maps.Keys(keys.Members)) {
			key := keys.Members[name]
			if key.Set != "" && key.Was == "" && key.Ended.IsZero() && take(key.apply(nil, "")) {
				delete(keys.Members, name)
			}
		}
		p.Members["keys"] = keys.withMembers(keys.Members)
		u.Patch = p.withMembers(p.Members)
	}
	for _, hash := range u.Revoked {
		add(&keyring.Record{Hash: hash, State: keyring.Revoked, Tenant: u.Name})
	}
	u.Revoked = nil
	return records
}
