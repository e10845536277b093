// A request in a few words, as `berth queue` and `berth bookings` give it.

import * as format from "./format.js";

/** @param {RequestEntry} entry */
function entryText(entry) {
  const kind = entry.models?.join(" or ") || entry.system || entry.type || "GPU";
  const least = entry.min_memory_mib
    ? ` of at least ${format.exactSize(entry.min_memory_mib)}`
    : "";
  const part = [
    entry.memory_percent && `${entry.memory_percent}% of memory`,
    entry.memory_mib && format.exactSize(entry.memory_mib),
    entry.cores_percent && `${entry.cores_percent}% of cores`,
    entry.mig_profile ?? entry.vgpu_profile,
  ].filter(Boolean);
  const remark = [entry.sharing, part.join(", ")].filter(Boolean).join(": ");
  return `${entry.count ?? 1}× ${kind}${least}${remark && ` (${remark})`}`;
}

/** @param {PlacementRequest} request */
export function requestText({ devices = [], cpu_milli, memory_mib, instances = 1 }) {
  const parts = [
    ...devices.map(entryText),
    cpu_milli && `${format.cores(cpu_milli)} core${cpu_milli === 1000 ? "" : "s"}`,
    memory_mib && `${format.exactSize(memory_mib)} of memory`,
  ];
  const each = parts.filter(Boolean).join(", ");
  return instances > 1 ? `${instances} instances of ${each}` : each;
}
