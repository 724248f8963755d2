/** The kinds of model credential, each with the runtime that it is most at home in. */
export const providers: Record<string, { label: string; runtime: string }> = {
  anthropic_api_key: { label: "Anthropic API key", runtime: "claude" },
  claude_code_oauth_token: { label: "Claude subscription token", runtime: "claude" },
  openai_api_key: { label: "OpenAI API key", runtime: "codex" },
  gemini_api_key: { label: "Gemini API key", runtime: "gemini" },
};
