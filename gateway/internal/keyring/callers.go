package keyring

import (
	"fmt"
	"iter"
	"slices"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
)

// Callers are the keys and users that work under one configuration: its own, less the revoked ones, and the
// stored keys that fit it. They follow the Ring, so a change of keys needs no new Callers.
type Callers struct {
	ring *Ring
	// preview has the records that would be in force after a change that is only being tried.
	preview map[Hash]*Record

	// config is the file with its updates.
	file, config *config.Config
	tenants      map[string]*servedTenant
	// keyTenants has the tenant of each key of the configuration.
	keyTenants map[Hash]string
	// changesSeen is how many of the ring's changedNames the keys' generations take in.
	changesSeen int
}

// servedTenant is a tenant of the configuration, indexed so that no change of a key has to search it.
type servedTenant struct {
	inFile bool
	// committed marks one that an update made and that a file has taken over, with its keys.
	committed bool
	// whyClosed is set while the tenant has no keys, because its update does not fit the file.
	whyClosed string
	// keys and users are the configuration's, by name. A key may have been revoked since.
	keys  map[string]*config.Key
	users map[string]bool
}

// isTenantOf tells a key's tenant from a namesake. During a commit, the keys and the tenant do not change at one moment.
func (t *servedTenant) isTenantOf(key *Record) bool {
	return t.inFile == key.TenantInFile || t.committed || key.WasCommitted
}

// Callers returns the ring under no configuration yet.
func (r *Ring) Callers() *Callers { return &Callers{ring: r} }

// With returns the callers as they would be after a change, and changes nothing.
func (c *Callers) With(records []*Record) *Callers {
	next := *c
	next.preview = c.ring.preview(records)
	return &next
}

// Under returns the callers of cfg, which is a file with its updates, and takes the revoked ones out of cfg.
// closed says which tenants are closed, and why, and committed which have passed from an update to a file.
func (c *Callers) Under(file, cfg *config.Config, closed map[string]string, committed map[string]bool) *Callers {
	next := &Callers{
		ring: c.ring, preview: c.preview, file: file, config: cfg,
		tenants: map[string]*servedTenant{}, keyTenants: map[Hash]string{}, changesSeen: len(c.ring.changedNames()),
	}
	cfg.Tenants = slices.Clone(cfg.Tenants)
	for i := range cfg.Tenants {
		t := &cfg.Tenants[i]
		t.Keys = slices.DeleteFunc(slices.Clone(t.Keys), func(key config.Key) bool { return c.Refuses(key.SHA256) })
		t.Users = slices.DeleteFunc(slices.Clone(t.Users), c.refusesUser)
		served := &servedTenant{whyClosed: closed[t.Name], keys: map[string]*config.Key{}, users: map[string]bool{}}
		served.inFile, served.committed = committed[t.Name], committed[t.Name]
		for j, key := range t.Keys {
			t.Keys[j] = c.ring.withGeneration(t.Name, key)
			served.keys[key.Name] = &t.Keys[j]
			next.keyTenants[key.SHA256] = t.Name
		}
		for _, user := range t.Users {
			served.users[user.Name] = true
		}
		next.tenants[t.Name] = served
	}
	for _, t := range file.Tenants {
		if served := next.tenants[t.Name]; served != nil {
			served.inFile = true
		}
	}
	return next
}

// Outdated reports whether a key of the configuration has become another caller since Under, by an ending of its name.
func (c *Callers) Outdated() bool {
	for _, at := range c.ring.changedNames()[c.changesSeen:] {
		t := c.tenants[at.tenant]
		if t == nil {
			continue
		}
		key := c.configured(t, at.name)
		if key != nil && c.ring.withGeneration(at.tenant, *key).Generation != key.Generation {
			return true
		}
	}
	return false
}

// Refuses reports whether a credential is revoked.
func (c *Callers) Refuses(hash Hash) bool {
	if record, ok := c.preview[hash]; ok {
		return record.Refuses()
	}
	return c.ring.Current(hash).Refuses()
}

func (c *Callers) refusesUser(user config.User) bool {
	return c.Refuses(UserHash(user.Name, user.PasswordHash))
}

// active returns, in no order, the stored keys of a tenant, whether or not they fit the configuration.
func (c *Callers) active(tenant string) []*Record {
	keys := slices.DeleteFunc(c.ring.keys(tenant), func(key *Record) bool { return c.preview[key.Hash] != nil })
	for _, record := range c.preview {
		if record.State == Active && record.Tenant == tenant {
			keys = append(keys, record)
		}
	}
	return keys
}

// configured returns the key that the configuration has under a name, unless it is revoked.
func (c *Callers) configured(t *servedTenant, name string) *config.Key {
	if key := t.keys[name]; key != nil && !c.Refuses(key.SHA256) {
		return key
	}
	return nil
}

// serves reports whether an active key works. Where the configuration disagrees, that wins.
func (c *Callers) serves(key *Record) bool {
	t := c.tenants[key.Tenant]
	if t == nil || t.whyClosed != "" || !t.isTenantOf(key) || c.config.Admin.HasKey(key.Hash) {
		return false
	}
	return !t.users[key.Name] && c.configured(t, key.Name) == nil
}

// Lookup returns the caller of a stored key that works, and whether the key is revoked.
func (c *Callers) Lookup(hash Hash) (caller *auth.Caller, revoked bool) {
	record, caller := c.ring.lookup(hash)
	if caller == nil || !c.serves(record) {
		return nil, record.Refuses()
	}
	return caller, false
}

// Key is a key from the configuration, or a stored one.
type Key struct {
	config.Key
	Tenant string
	Stored bool
}

// Caller returns the caller that the key stands for.
func (k Key) Caller() *auth.Caller { return auth.KeyCaller(k.Tenant, k.Key) }

// OwnedBy reports whether the key's owner is one of some names.
func (k Key) OwnedBy(owners []string) bool {
	hash := auth.OwnerHash(k.Owner)
	return slices.ContainsFunc(owners, func(owner string) bool { return auth.OwnerHash(owner) == hash })
}

// Find returns the key that works under a name in a tenant.
func (c *Callers) Find(tenant, name string) (config.Key, bool) {
	t := c.tenants[tenant]
	if t == nil {
		return config.Key{}, false
	}
	if key := c.configured(t, name); key != nil {
		return *key, true
	}
	for _, key := range c.ring.named(tenant, name) {
		if c.serves(key) {
			return c.ring.withGeneration(tenant, key.Key()), true
		}
	}
	return config.Key{}, false
}

// All yields, in no order, the keys of a tenant that work.
func (c *Callers) All(tenant string) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		t := c.tenants[tenant]
		if t == nil {
			return
		}
		for name := range t.keys {
			if key := c.configured(t, name); key != nil && !yield(Key{*key, tenant, false}) {
				return
			}
		}
		for _, key := range c.active(tenant) {
			if c.serves(key) && !yield(Key{key.Key(), tenant, true}) {
				return
			}
		}
	}
}

// Owned returns the keys that name an owner, also those whose tenant is closed or removed for now.
func (c *Callers) Owned() (owned []Key) {
	listed := map[Hash]bool{}
	add := func(tenant string, key config.Key, stored bool) {
		if key.Owner != "" && !listed[key.SHA256] && !c.Refuses(key.SHA256) {
			listed[key.SHA256] = true
			owned = append(owned, Key{c.ring.withGeneration(tenant, key), tenant, stored})
		}
	}
	for _, t := range slices.Concat(c.config.Tenants, c.file.Tenants) {
		for _, key := range t.Keys {
			add(t.Name, key, false)
		}
	}
	for _, tenant := range c.ring.Tenants() {
		for _, key := range c.active(tenant) {
			add(tenant, key.Key(), true)
		}
	}
	return owned
}

// RevokedInFile returns a warning for each revoked key or user that the file still has, in some tenants or in all.
func (c *Callers) RevokedInFile(tenants ...string) (warnings []string) {
	for _, t := range c.file.Tenants {
		if len(tenants) > 0 && !slices.Contains(tenants, t.Name) {
			continue
		}
		for _, key := range t.Keys {
			if c.Refuses(key.SHA256) {
				warnings = append(warnings, stillInFile("key", key.Name, t.Name))
			}
		}
		for _, user := range t.Users {
			if c.refusesUser(user) {
				warnings = append(warnings, stillInFile("user", user.Name, t.Name))
			}
		}
	}
	return warnings
}

func stillInFile(noun, name, tenant string) string {
	return fmt.Sprintf("%s %q of tenant %q is revoked, but is still in the file; remove it there, "+
		"since it would work in a gateway that has this file and another store", noun, name, tenant)
}
