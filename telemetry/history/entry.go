package history

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Kind separates lines that must not crowd each other out. Each kind has
// a queue of its own, and when the history is too large, the largest kind shrinks.
type Kind uint8

// The kinds of line.
const (
	Request      Kind = iota // a request that the gateway let through, or held for approval
	Refusal                  // a refused request of a known caller
	Unidentified             // a refused request of a caller who is not known
	Action                   // not a request, such as an admin's decision
	excess                   // a Request of a caller who has had their part of the day's lines
	numKinds
)

// kindNames are stored, so they must not change.
var kindNames = [numKinds]string{
	Request:      "requests",
	Refusal:      "refusals",
	Unidentified: "unidentified requests",
	Action:       "admin actions",
	excess:       "requests of the busiest callers",
}

// Entry is an audit line, with the facts that it is searched and counted by.
type Entry struct {
	Kind Kind
	Time time.Time
	// Line is a JSON object.
	Line []byte

	Tenant, Caller, Outcome string
	// CallerKind and Issuer tell apart the usage of callers of one name. A search reads them from Line.
	CallerKind, Issuer string
	// Email, Owner and Approver are the other names by which a search finds a person.
	Email, Owner, Approver string
	// Tool is the name that Server has for the tool. If the server is not known, it is the name as it was sent.
	Server, Tool string

	// IsCall reports that the entry counts as usage.
	IsCall bool
	// InCatalog reports that the tool exists. Other names are not counted apart, since a caller can make them up.
	InCatalog bool
	Failed    bool
	Took      time.Duration
	Groups    []string
}

func (e *Entry) refused() bool { return e.Kind == Refusal || e.Kind == Unidentified }

// separator joins the names of a server and its tool.
const separator = "__"

// traits are what is true of a line, one to a bit. They are stored, so they must not change.
type traits byte

const (
	isCall traits = 1 << iota
	inCatalog
	failed
	refused
)

func (e *Entry) traits() (t traits) {
	if e.IsCall {
		t |= isCall
	}
	if e.InCatalog {
		t |= inCatalog
	}
	if e.Failed {
		t |= failed
	}
	if e.refused() {
		t |= refused
	}
	return t
}

// fields are what a block's filter knows of a line.
type fields struct {
	traits                                traits
	tenant, caller, server, tool, outcome []byte
	// aliases are the email, the owner and the approver.
	aliases [3][]byte
}

// record is an Entry as the queue and the blocks hold it: the time as 8 little-endian bytes of Unix nanoseconds, a byte
// of traits, and then the other fields, the groups and the line, each after its length as an unsigned varint.
type record struct {
	time int64
	fields
	// groups has a hash of each, since a token can name hundreds.
	groups []byte
	line   []byte
}

const timeSize, groupHashSize = 8, 8

func appendRecord(buffer []byte, e *Entry) []byte {
	buffer = binary.LittleEndian.AppendUint64(buffer, uint64(e.Time.UnixNano()))
	buffer = append(buffer, byte(e.traits()))
	for _, field := range [...]string{e.Tenant, e.Caller, e.Email, e.Owner, e.Approver, e.Outcome, e.Server} {
		buffer = appendField(buffer, field)
	}
	if e.Server != "" && e.Tool != "" {
		buffer = appendField(buffer, e.Server, separator, e.Tool)
	} else {
		buffer = appendField(buffer, e.Tool)
	}
	buffer = binary.AppendUvarint(buffer, uint64(groupHashSize*len(e.Groups)))
	for _, group := range e.Groups {
		buffer = appendGroupHash(buffer, group)
	}
	buffer = binary.AppendUvarint(buffer, uint64(len(e.Line)))
	return append(buffer, e.Line...)
}

func appendGroupHash(buffer []byte, group string) []byte {
	return binary.LittleEndian.AppendUint64(buffer, xxhash.Sum64String(storable(group)))
}

func appendField(buffer []byte, parts ...string) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	buffer = binary.AppendUvarint(buffer, uint64(size))
	for _, part := range parts {
		buffer = append(buffer, part...)
	}
	return buffer
}

var errBadRecord = errors.New("a record is cut short")

// read sets r to the first record in data, and returns the records after it. r points into data.
func (r *record) read(data []byte) (rest []byte, err error) {
	if len(data) <= timeSize {
		return nil, errBadRecord
	}
	r.time = int64(binary.LittleEndian.Uint64(data))
	r.traits = traits(data[timeSize])
	rest = data[timeSize+1:]
	for _, field := range [...]*[]byte{
		&r.tenant, &r.caller, &r.aliases[0], &r.aliases[1], &r.aliases[2], &r.outcome, &r.server, &r.tool,
		&r.groups, &r.line,
	} {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return nil, errBadRecord
		}
		rest = rest[n:]
		*field = rest[:size]
		rest = rest[size:]
	}
	return rest, nil
}
