// What the gateway answers to Overview, Usage, Audit and People.

export {};

declare module "./types.d.ts" {
  /** The time that an answer from the history covers. */
  interface Span {
    since: string;
    until: string;
    gaps: { since: string; until: string; cause: string; detail: string }[];
  }

  interface Counts {
    calls: number;
    /** These include the refusals. */
    failures: number;
    refusals: number;
    time_ms: number;
  }

  interface UsageRow extends Counts {
    name: string;
    tenant?: string;
    kind?: string;
    issuer?: string;
    email?: string;
  }

  interface Usage extends Span {
    by: string;
    rows: UsageRow[];
    csv?: string;
  }

  /** The filters of audit_recent, as an address has them. */
  type AuditFilters = Partial<Record<
    | "since" | "until" | "tenant" | "caller" | "caller_kind" | "issuer" | "person" | "group" | "server" | "tool" | "outcome"
    | "calls" | "without" | "would" | "contains",
    string
  >>;

  interface AuditPage extends Span {
    /** Each is JSON text. */
    lines: string[];
    csv?: string;
    cursor?: string;
  }

  interface AuditLine extends Partial<Record<
    | "action" | "method" | "tenant" | "caller" | "as" | "email" | "full_name" | "owner" | "client" | "address" | "server" | "name"
    | "original_name" | "rule" | "would" | "approval" | "approver" | "outcome" | "error" | "detail",
    string
  >> {
    time: string;
    duration_ms?: number;
  }

  interface SignIn {
    client?: string;
    browser?: boolean;
    started?: string;
    lastUsed?: string;
    suspect?: boolean;
  }

  interface LabelHolder {
    id: string;
    tenant?: string;
    caller: string;
    seen: { label: string; server: string; name: string }[];
  }

  interface Person {
    issuer?: string;
    subject?: string;
    email?: string;
    emailVerified?: boolean;
    fullName?: string;
    tenants: string[];
    groups?: string[];
    clients?: string[];
    lastSeen?: string;
    blocked?: string;
    signIns: SignIn[];
    accounts: { tenant: string; server: string }[];
    keys: { tenant: string; name: string }[];
    labels?: LabelHolder[];
  }

  interface Outputs {
    stats: { successfulCalls: number };
    usage: Usage;
    audit_recent: Partial<Span>;
    people_list: { people: Person[]; more?: number };
    people_block: { keys: Person["keys"]; signIns: number; accounts: string[]; warnings?: string[] };
    people_unblock: { resumed: Person["keys"] };
    labels_clear: unknown;
  }
}
