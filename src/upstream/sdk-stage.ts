import { type BaseEvent, type Event, EventType } from "@ag-ui/core";
import { type OperatorFunction, Subject } from "rxjs";
import { invalidUpstream } from "./repairs.ts";

const EVENT_TYPES = new Set<string>(Object.values(EventType));

/** The SDK's operators are typed loosely, but given valid events they emit valid events. */
function isEvent(event: BaseEvent): event is Event {
  return EVENT_TYPES.has(event.type);
}

/** Runs one of the SDK's synchronous operators as a function from an event to the events it yields. */
export function sdkStage(operator: OperatorFunction<BaseEvent, BaseEvent>): (event: Event) => Event[] {
  const input = new Subject<BaseEvent>();
  let output: Event[] = [];
  let complaint: string | undefined;
  input.pipe(operator).subscribe({
    next: (event) => {
      if (isEvent(event)) output.push(event);
    },
    error: (error: unknown) => {
      complaint = error instanceof Error ? error.message : "unknown";
    },
  });
  return (event) => {
    output = [];
    input.next(event);
    if (complaint !== undefined) throw invalidUpstream(`an event out of order (${complaint.slice(0, 500)})`);
    return output;
  };
}
