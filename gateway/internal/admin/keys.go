package admin

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

// maxKeyPage bounds one answer of keys_list.
const maxKeyPage = 5000

type keyPlace struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name" jsonschema:"Names the caller in logs; unique within the tenant"`
}

type keyGrant struct {
	Allow    []string `json:"allow,omitzero" jsonschema:"Patterns that narrow what the tenant allows"`
	Deny     []string `json:"deny,omitempty"`
	ReadOnly bool     `json:"read_only,omitzero"`
	Agent    string   `json:"agent,omitempty" jsonschema:"The one agent that the key is for"`
	Groups   []string `json:"groups,omitempty" jsonschema:"The tenant's groups whose lists, rules and limits hold for the key"`
	Personal bool     `json:"personal,omitzero"`
	Owner    string   `json:"owner,omitempty" jsonschema:"The email or subject of the person whose key it is. It makes the key personal"`
	Expires  string   `json:"expires,omitempty" jsonschema:"A life such as 7d, a date (from 00:00 UTC), or an RFC 3339 time"`
}

type keyReport struct {
	keyPlace
	keyGrant
	// Source is file or update.
	Source string `json:"source"`
	// State is expired or suspended for a key that is refused.
	State string `json:"state,omitempty"`
	// ID tells the key from an earlier or later one of the same name.
	ID string `json:"id,omitempty"`
}

type keyQuery struct {
	Tenant string `json:"tenant,omitempty"`
	Query  string `json:"query,omitempty" jsonschema:"Text that a key's name or owner must have"`
	Limit  int    `json:"limit,omitempty" jsonschema:"5000 by default and at most"`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next of the previous page"`
}

type keyPage struct {
	Keys []keyReport `json:"keys"`
	// Total counts all that match, on every page.
	Total int `json:"total"`
	// Next is the cursor of the next page, if there is one.
	Next     string   `json:"next,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// cursorSeparator stands between the tenant and the name of a page's last key.
const cursorSeparator = "\x00"

func compareKeys(a, b keyring.Key) int {
	return cmp.Or(strings.Compare(a.Tenant, b.Tenant), strings.Compare(a.Name, b.Name))
}

func (a *Admin) listKeys(_ context.Context, by operator, q keyQuery) (keyPage, error) {
	tenants, err := by.tenantsOf(q.Tenant)
	if err != nil {
		return keyPage{}, err
	}
	settings := a.Snapshots.Settings()
	if err := settings.CheckTenant(q.Tenant); err != nil {
		return keyPage{}, err
	}
	if q.Limit < 0 {
		return keyPage{}, wire.Errorf(wire.CodeInvalidParams, "limit must not be negative")
	}
	after, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	if err != nil {
		return keyPage{}, wire.Errorf(wire.CodeInvalidParams, `cursor must be the "next" of an earlier answer`)
	}
	if tenants == nil {
		tenants = slices.Sorted(maps.Keys(settings.Tenants))
	}
	query := strings.ToLower(q.Query)
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), query) }
	limit := min(cmp.Or(q.Limit, maxKeyPage), maxKeyPage)
	afterTenant, afterName, _ := strings.Cut(string(after), cursorSeparator)
	previous := keyring.Key{Tenant: afterTenant, Key: config.Key{Name: afterName}}

	callers := a.Overlay.Layers().Callers()
	page := keyPage{Warnings: callers.RevokedInFile(by.tenants()...)}
	first := firstKeys{limit: limit + 1}
	for _, tenant := range tenants {
		for key := range callers.All(tenant) {
			if !has(key.Name) && !has(key.Owner) {
				continue
			}
			page.Total++
			if compareKeys(key, previous) > 0 {
				first.offer(key)
			}
		}
	}
	keys := first.sorted()
	if len(keys) > limit {
		keys = keys[:limit]
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(keys[limit-1].Tenant + cursorSeparator + keys[limit-1].Name))
	}
	idOf := a.keyIDs()
	for _, key := range keys {
		report := describeKey(key)
		report.State, report.ID = a.stateOf(key.Caller()), idOf(key.Key)
		page.Keys = append(page.Keys, report)
	}
	return page, nil
}

// firstKeys keeps the first keys in order, so that a page does not cost a sort of them all.
type firstKeys struct {
	limit int
	keys  []keyring.Key
	// full reports that keys begins with limit sorted ones.
	full bool
}

func (f *firstKeys) offer(key keyring.Key) {
	if f.full && compareKeys(key, f.keys[f.limit-1]) > 0 {
		return
	}
	f.keys = append(f.keys, key)
	if len(f.keys) == 2*f.limit {
		f.keys, f.full = f.sorted(), true
	}
}

func (f *firstKeys) sorted() []keyring.Key {
	slices.SortFunc(f.keys, compareKeys)
	return f.keys[:min(len(f.keys), f.limit)]
}

// keyIDs returns what gives a key its id. That is a MAC, so that nobody can test guesses of a weak key against it.
// Without the gateway's secret there are no ids, and keys can still be listed and revoked by name.
func (a *Admin) keyIDs() func(config.Key) string {
	none := func(config.Key) string { return "" }
	sealer, err := a.Sealer()
	if err != nil {
		return none
	}
	secrets, err := sealer.Keys("key ids")
	if err != nil {
		return none
	}
	return func(key config.Key) string {
		mac := hmac.New(sha256.New, secrets[0])
		mac.Write(key.SHA256[:])
		return hex.EncodeToString(mac.Sum(nil)[:8])
	}
}

func describeKey(key keyring.Key) keyReport {
	grant := key.Grant
	report := keyReport{
		keyPlace: keyPlace{key.Tenant, key.Name},
		keyGrant: keyGrant{
			Allow: grant.Allow, Deny: grant.Deny, ReadOnly: grant.ReadOnly, Agent: grant.Agent, Personal: grant.Personal,
			Groups: grant.Groups, Owner: key.Owner, Expires: formatExpiry(key.Expires),
		},
		Source: "file",
	}
	if key.Stored {
		report.Source = "update"
	}
	return report
}

type newKey struct {
	keyPlace
	keyGrant
	author
}

type createdKey struct {
	keyPlace
	Key      string   `json:"key"`
	Expires  string   `json:"expires,omitempty"`
	Change   int      `json:"change"`
	Warnings []string `json:"warnings,omitempty"`
}

func (a *Admin) createKey(ctx context.Context, by operator, k newKey) (createdKey, error) {
	if err := by.checkTenant(k.Tenant); err != nil {
		return createdKey{}, err
	}
	if err := a.checkOwner(k.Tenant, k.Owner); err != nil {
		return createdKey{}, err
	}
	for _, group := range k.Groups {
		if !a.Snapshots.Settings().HasGroup(k.Tenant, group) {
			return createdKey{}, wire.Errorf(wire.CodeInvalidParams, "tenant %.200q has no group %.200q", k.Tenant, group)
		}
	}
	expires, err := resolveExpiry(k.Expires, time.Now())
	if err != nil {
		return createdKey{}, err
	}
	k.Expires = formatExpiry(expires)
	k.Groups = a.groupsFor(by, k.Tenant, k.Groups)
	key, hash := auth.NewKey()
	value := wire.Marshal(k.keyGrant).Set("name", wire.String(k.Name)).Set("sha256", wire.String(hash))
	edit := overlay.OfKeys(keyring.Create(k.Tenant, value.Bytes(), by.ID()))
	line := &telemetry.Record{Action: "key.created", Approver: k.credit(by), Owner: k.Owner}
	result, err := a.changeConfig(ctx, by, false, edit, line)
	return createdKey{k.keyPlace, key, k.Expires, result.Change, result.Warnings}, err
}

// resolveExpiry reads a life or a moment, which must be in the future. No text gives the zero time, which is never.
func resolveExpiry(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	expires, ok := parseExpiry(text, now)
	if !ok {
		return expires, wire.Errorf(wire.CodeInvalidParams, "expires is %.64q; use a life such as 7d or 12h, "+
			"a date such as 2030-01-31, or a time with its zone such as 2030-01-31T18:00:00Z", text)
	}
	if !expires.After(now) {
		return expires, wire.Errorf(wire.CodeInvalidParams,
			"expires is %s, which is in the past, so the key would never work", expires.Format(time.RFC3339))
	}
	return expires, nil
}

func parseExpiry(text string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), true
		}
	}
	now = now.UTC().Truncate(time.Second)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return now.AddDate(0, 0, int(days)), err == nil
	}
	life, err := time.ParseDuration(text)
	return now.Add(life), err == nil
}

func formatExpiry(expires time.Time) string {
	if expires.IsZero() {
		return ""
	}
	return expires.Format(time.RFC3339Nano)
}

// checkOwner refuses an owner whose keys are refused.
func (a *Admin) checkOwner(tenant, owner string) error {
	if owner != "" && a.Snapshots.Settings().Auth.Blocked(auth.KeyCaller(tenant, config.Key{Owner: owner})) {
		return wire.Errorf(wire.CodeInvalidParams, "%.200q is blocked, so a key of theirs would not work", owner)
	}
	return nil
}

// checkHeldToGroups refuses an operator the use of a key that reaches further than any which they could make.
func (a *Admin) checkHeldToGroups(by operator, tenant string, grant config.Grant) error {
	if len(grant.Groups) == 0 && len(a.groupsFor(by, tenant, nil)) > 0 {
		return forbidden("the key is held to none of the tenant's groups, so only a full admin can rotate it or call as it")
	}
	return nil
}

// groupsFor returns the groups that hold for a key or a call of an operator's. Only a full admin may leave them all
// out, since the tenant's own lists are wider than any group's, and its groups' rules would not apply.
func (a *Admin) groupsFor(by operator, tenant string, asked []string) []string {
	t := a.Snapshots.Settings().Tenants[tenant]
	if t == nil || len(t.Groups) == 0 {
		return nil
	}
	if len(asked) > 0 || by.Rights.Full() {
		return asked
	}
	return slices.Sorted(maps.Keys(t.Groups))
}

type keyToChange struct {
	keyPlace
	ID string `json:"id,omitempty" jsonschema:"Its id in keys_list, to spare a key that has since taken the name"`
	author
}

// ifSameKey returns an edit that is refused unless the name still belongs to the key with the id, if one is given.
func (a *Admin) ifSameKey(k keyToChange, edit keyring.Edit) keyring.Edit {
	if k.ID == "" {
		return edit
	}
	idOf := a.keyIDs()
	return func(now *keyring.Callers) (keyring.Change, error) {
		if key, ok := now.Find(k.Tenant, k.Name); ok && idOf(key) != k.ID {
			return keyring.Change{}, fmt.Errorf("the name %.200q now belongs to another key, so nothing was changed", k.Name)
		}
		return edit(now)
	}
}

func (a *Admin) rotateKey(ctx context.Context, by operator, k keyToChange) (createdKey, error) {
	if err := by.checkTenant(k.Tenant); err != nil {
		return createdKey{}, err
	}
	var accounts map[string][]string
	if !by.Rights.Full() {
		var err error
		if accounts, err = a.Snapshots.Vault().Accounts(ctx); err != nil {
			return createdKey{}, err
		}
	}
	var expires time.Time
	line := &telemetry.Record{Action: "key.rotated", Approver: k.credit(by)}
	allowed := func(old config.Key) error {
		expires, line.Owner = old.Expires, old.Owner
		if a.stateOf(auth.KeyCaller(k.Tenant, old)) == stateExpired {
			return wire.Errorf(wire.CodeInvalidParams,
				"the key has expired, and so would the new one; revoke it and make another")
		}
		if len(accounts[auth.KeyCaller(k.Tenant, old).ID]) > 0 {
			return forbidden("the key has connected accounts, which the new key would open, so only a full admin can rotate it")
		}
		if err := a.checkHeldToGroups(by, k.Tenant, old.Grant); err != nil {
			return err
		}
		return a.checkOwner(k.Tenant, old.Owner)
	}
	key, _ := auth.NewKey()
	edit := overlay.OfKeys(a.ifSameKey(k, keyring.Rotate(k.Tenant, k.Name, sha256.Sum256([]byte(key)), by.ID(), allowed)))
	result, err := a.changeConfig(ctx, by, false, edit, line)
	return createdKey{k.keyPlace, key, formatExpiry(expires), result.Change, result.Warnings}, err
}

type revokedKey struct {
	keyPlace
	Change   int      `json:"change"`
	Warnings []string `json:"warnings,omitempty"`
}

func (a *Admin) revokeKey(ctx context.Context, by operator, k keyToChange) (revokedKey, error) {
	if err := cmp.Or(by.checkTenant(k.Tenant), a.checkWritable()); err != nil {
		return revokedKey{}, err
	}
	line := &telemetry.Record{Action: "key.revoked", Approver: k.credit(by)}
	revoke := func(now *keyring.Callers) (keyring.Change, error) {
		line.Owner = ownerOf(now, k.keyPlace)
		return keyring.Revoke(k.Tenant, k.Name)(now)
	}
	result, err := a.Overlay.TakeAway(ctx, k.credit(by), a.ifSameKey(k, revoke))
	a.auditChange(line, result)
	if result.Applied && a.Telemetry.AuditErr() != nil {
		a.Logger.Warn("a key was revoked while the audit log could not be written",
			"tenant", k.Tenant, "key", k.Name, "by", k.credit(by))
	}
	return revokedKey{k.keyPlace, result.Change, result.Warnings}, err
}
