import { type TickData, tickDataSchema } from '../../schemas/events.ts';
import { type DecodedEvent, encodeEvent } from '../../shared/events/cloud-event.ts';
import { Refusal, refuseAs } from '../../shared/events/refusal.ts';
import { validate } from '../../shared/support/validate.ts';

export const TICK_TYPE = 'dev.loopless.tick.v1';

/** Without `clusters`, a tick starts a shift for all of them. */
export function encodeTick(data: TickData = {}): ReturnType<typeof encodeEvent> {
  return encodeEvent({ type: TICK_TYPE, source: '//loopless.dev/scheduler', data });
}

export function readTick(event: DecodedEvent): TickData {
  if (event.type !== TICK_TYPE) throw new Refusal(`the relay takes only events of type ${TICK_TYPE}`);
  return validate<TickData>(tickDataSchema, event.data ?? {}, refuseAs('invalid tick', 'data'));
}
