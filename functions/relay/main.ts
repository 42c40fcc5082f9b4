import { RELAY } from '../../shared/runtime/names.ts';
import { serve } from '../../shared/runtime/serve.ts';
import * as controllers from '../index.ts';
import { relayHandler } from './handler.ts';

serve(RELAY, { declarations: Object.values(controllers), otherControllers: 'refuse' }, relayHandler);
