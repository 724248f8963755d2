/** A refusal by the server, or a failure to get its answer. */
export class FountainError extends Error {
  override name = "FountainError";
  /** The HTTP status, or 0 if there was no answer. */
  readonly status: number;
  /** What to branch on, such as "conversation_busy". */
  readonly code: string | undefined;
  readonly body: unknown;
  /** The seconds that the server asked to wait. */
  readonly retryAfter: number | undefined;
  /** What is wrong with each field of the request. */
  readonly fieldErrors: Record<string, string[]>;

  constructor(message: string, details: Details = {}) {
    super(message, { cause: details.cause });
    this.status = details.status ?? 0;
    this.code = details.code;
    this.body = details.body;
    this.retryAfter = details.retryAfter;
    this.fieldErrors = details.fieldErrors ?? {};
  }

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return this.status === 429 || this.status >= 500;
  }
}

interface Details {
  status?: number;
  code?: string;
  body?: unknown;
  retryAfter?: number;
  fieldErrors?: Record<string, string[]>;
  cause?: unknown;
}

abstract class PassingError extends FountainError {
  override get retryable(): boolean {
    return true;
  }
}

export class ConversationBusyError extends PassingError {
  override name = "ConversationBusyError";
}
export class NotReadyError extends PassingError {
  override name = "NotReadyError";
}
export class QuotaExceededError extends PassingError {
  override name = "QuotaExceededError";
}
export class RateLimitError extends PassingError {
  override name = "RateLimitError";
}
export class ConnectionError extends PassingError {
  override name = "ConnectionError";
}
export class TimeoutError extends PassingError {
  override name = "TimeoutError";
}
export class AuthError extends FountainError {
  override name = "AuthError";
}
export class SubscriptionRequiredError extends FountainError {
  override name = "SubscriptionRequiredError";
}
export class NotFoundError extends FountainError {
  override name = "NotFoundError";
}
export class ValidationError extends FountainError {
  override name = "ValidationError";
}
/** A name matched nothing, or more than one thing. */
export class ResolutionError extends FountainError {
  override name = "ResolutionError";
}

const kinds: Record<string, typeof FountainError> = {
  conversation_busy: ConversationBusyError,
  provisioning: NotReadyError,
  sprite_probe_failed: NotReadyError,
  fleet_full: NotReadyError,
  sandbox_quota_exceeded: QuotaExceededError,
  401: AuthError,
  402: SubscriptionRequiredError,
  404: NotFoundError,
  422: ValidationError,
  429: RateLimitError,
};

interface Problem {
  error?: string;
  reason?: string;
  message?: string;
  errors?: Record<string, unknown>;
}

/** Reads a response that is not a success. */
export async function refusal(response: Response): Promise<FountainError> {
  const body = ((await response.json().catch(() => null)) ?? {}) as Problem; // a proxy's page is not JSON
  // Some refusals have a sentence in error, and their code in reason.
  const code = body.error?.includes(" ") ? (body.reason ?? body.error) : body.error;
  const fields = Object.entries(body.errors ?? {}).filter((entry): entry is [string, string[]] => Array.isArray(entry[1]));
  const Kind = kinds[code ?? ""] ?? kinds[response.status] ?? FountainError;
  return new Kind(body.message ?? body.error ?? `The server answered ${response.status}.`, {
    status: response.status,
    code,
    body,
    retryAfter: Number(response.headers.get("retry-after")) || undefined,
    fieldErrors: Object.fromEntries(fields),
  });
}
