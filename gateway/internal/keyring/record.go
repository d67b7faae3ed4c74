package keyring

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
)

// Hash identifies a credential. For a key it is the key's SHA-256.
type Hash [sha256.Size]byte

// MarshalText returns the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText returns.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("a hash must have 64 hex digits")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// UserHash returns the Hash of a user. It takes in the name, as users may share a password.
func UserHash(name, passwordHash string) Hash {
	return sha256.Sum256([]byte(name + ":" + passwordHash))
}

// State is what a Record makes of its credential.
type State string

// The states of a credential.
const (
	// Active is a stored key that works.
	Active State = "active"
	// Removed is not stored any more, and not refused either: the file or an update may give it again.
	Removed State = "removed"
	// Revoked is refused everywhere, unless a later record undoes this very one.
	Revoked State = "revoked"
)

// Record is one change of one credential. It is never changed.
type Record struct {
	Hash  Hash  `json:"hash"`
	State State `json:"state"`
	// Time orders the records of one credential. All the records of one change have the same.
	Time int64 `json:"time"`
	// Undoes is the Time of the record that this one takes back, if it does.
	Undoes int64  `json:"undoes,omitzero"`
	Tenant string `json:"tenant"`
	Name   string `json:"name,omitempty"`
	// EndsCaller marks the end of a key whose accounts and folders pass to no other key of its name.
	EndsCaller bool `json:"ends_caller,omitzero"`
	// Person is set in the records of a block.
	Person *auth.Profile `json:"person,omitzero"`

	// The rest is set only in an Active record.

	// TenantInFile tells a tenant of the file from one that an update has made, since either may take the other's name.
	TenantInFile bool      `json:"tenant_in_file,omitzero"`
	Allow        []string  `json:"allow,omitzero"`
	Deny         []string  `json:"deny,omitempty"`
	ReadOnly     bool      `json:"read_only,omitzero"`
	Agent        string    `json:"agent,omitempty"`
	Personal     bool      `json:"personal,omitzero"`
	Expires      time.Time `json:"expires,omitzero"`
	Groups       []string  `json:"groups,omitempty"`
	Owner        string    `json:"owner,omitempty"`
	MadeBy       string    `json:"made_by,omitempty"`
	// WasCommitted marks a key that has passed to the file with its tenant.
	WasCommitted bool `json:"was_committed,omitzero"`
}

// NewKey returns the record that stores a key. Its Time is not set.
func NewKey(tenant string, tenantInFile bool, key config.Key) *Record {
	return &Record{
		Hash: key.SHA256, State: Active, Tenant: tenant, Name: key.Name, TenantInFile: tenantInFile,
		Allow: key.Grant.Allow, Deny: key.Grant.Deny, ReadOnly: key.Grant.ReadOnly,
		Agent: key.Grant.Agent, Personal: key.Grant.Personal, Expires: key.Expires,
		Groups: key.Grant.Groups, Owner: key.Owner, MadeBy: key.MadeBy,
	}
}

// NewRevocation returns the record that revokes a key. Its Time is not set.
func NewRevocation(tenant, name string, hash Hash) *Record {
	return (&Record{Hash: hash, Tenant: tenant, Name: name}).end(Revoked)
}

// Key returns an Active record as the file would give it.
func (r *Record) Key() config.Key {
	grant := config.Grant{
		Allow: r.Allow, Deny: r.Deny, ReadOnly: r.ReadOnly, Agent: r.Agent, Groups: r.Groups, Personal: r.Personal,
	}
	return config.Key{Name: r.Name, SHA256: r.Hash, Expires: r.Expires, Grant: grant, Owner: r.Owner, MadeBy: r.MadeBy}
}

// Committed returns r as it is once the file has taken over its tenant.
func (r *Record) Committed() *Record {
	if !r.isActive() || r.TenantInFile {
		return r
	}
	r = new(*r)
	r.TenantInFile, r.WasCommitted = true, true
	return r
}

// end returns the record that takes r's credential to a state other than Active. Its Time is not set.
func (r *Record) end(state State) *Record {
	return &Record{Hash: r.Hash, State: state, Tenant: r.Tenant, Name: r.Name, EndsCaller: true}
}

// takenBack returns the record that undoes r, and leaves its credential neither stored nor refused.
func (r *Record) takenBack() *Record {
	return &Record{Hash: r.Hash, State: Removed, Tenant: r.Tenant, Name: r.Name, Undoes: r.Time}
}

// Refuses reports whether the credential must be refused wherever it is found. r may be nil.
func (r *Record) Refuses() bool { return r != nil && r.State == Revoked }

func (r *Record) isActive() bool { return r != nil && r.State == Active }

// size is about the length of the record's JSON.
func (r *Record) size() int {
	size := 170 + len(r.Tenant) + len(r.Name) + len(r.Agent) + len(r.Owner) + len(r.MadeBy)
	for _, pattern := range slices.Concat(r.Allow, r.Deny, r.Groups) {
		size += len(pattern) + 3
	}
	return size
}

// recordID is the same for two copies of one record.
type recordID struct {
	hash         Hash
	time, undoes int64
	state        State
}

func (r *Record) id() recordID { return recordID{r.Hash, r.Time, r.Undoes, r.State} }

// inForce returns the one that counts among the records of a credential, which are ordered by Time.
// A refusal beats even a later record, since that may come from a replica that had not heard of it.
func inForce(records []*Record) *Record {
	var latest *Record
	for _, r := range records {
		if r.State != Revoked {
			latest = r
			continue
		}
		if !isUndone(r, records) {
			return r
		}
	}
	return latest
}

// isUndone reports whether one of its credential's records takes r back. One that is only being tried has no Time yet.
func isUndone(r *Record, records []*Record) bool {
	return r.Time != 0 && slices.ContainsFunc(records, func(other *Record) bool { return other.Undoes == r.Time })
}
