import type { Context } from '../../shared/controller/reconciler.ts';
import type { Settings } from './settings.ts';

export type SourceContext = Context<Settings>;
