// What the gateway answers to Servers, Access and Changes.

export {};

declare module "./types.d.ts" {
  interface Server {
    name: string;
    state: string;
    transport?: string;
    revision?: string;
    tools: number;
    pool?: { inUse: number; limit: number; waiting: number; memory: number };
    error?: string;
    problems?: string[];
    lastError?: string;
    lastErrorAt?: string;
    stderr?: string[];
    sandbox?: { confined: boolean; detail: string; writable?: string[]; withheld?: string[]; refused?: string[] };
  }

  /** A mapping of the configuration, as config_get shows it. */
  type Settings = Record<string, unknown>;

  interface Place {
    section: string;
    name?: string;
  }

  interface ConfigValue extends Place {
    value: Settings;
    source: string;
    version: string;
    skipped?: string[];
  }

  interface Holder {
    tenant: string;
    kind: string;
    name?: string;
  }

  interface SomeTools {
    server: string;
    count: number;
    all?: boolean;
    names?: string[];
  }

  interface Replay {
    since?: string;
    until?: string;
    gaps?: { since: string; until: string; detail: string }[];
    calls: number;
    refused: number;
    held: number;
    allowed: number;
    changes: { tenant: string; caller: string; name: string; was: string; now: string; why?: string; calls: number }[];
    open: { rule: string; lacks: string; calls: number }[];
  }

  interface Diff {
    access: { who: Holder[]; gains: SomeTools[]; loses: SomeTools[] }[];
    settings: { path: string[]; old?: string; new?: string }[];
    unread: { server: string; why: string; who: Holder[] }[];
    replay?: Replay;
  }

  interface UpdateResult extends ConfigValue {
    applied: boolean;
    change?: number;
    changed?: string[];
    warnings?: string[];
    /** Only a dry run has these. */
    diff: Diff;
    not_replayed?: string;
    connection?: Server & { listed: { name: string; description?: string; readOnly?: boolean }[] };
  }

  interface HistoryEntry extends Place {
    change: number;
    by: string;
    at: string;
    undoes?: number;
    changed?: string[];
    more?: number;
    keys_only?: boolean;
    undoable: boolean;
  }

  interface Draft {
    allow: string[];
    deny?: string[];
    servers: { name: string; whole: boolean; some: boolean; tools: number; usable: number; doubt?: string }[];
    tools: { server: string; name: string; description?: string; ticked: boolean; pattern?: string; hidden?: string }[];
    total: number;
  }

  interface Outputs {
    servers_status: { servers: Server[] };
    agents_list: { agents: { name: string }[] };
    access_draft: Draft;
    config_list_sections: { sections: { name: string; entries?: string[] }[] };
    config_get: ConfigValue;
    config_update: UpdateResult;
    config_undo: UpdateResult;
    config_history: { changes: HistoryEntry[] };
    config_export: { places: Place[]; yaml: string; remove: string[]; variables: string[]; notes: string[] };
  }
}
