"""Runs as the task: a streamed call through each real SDK, with no setting of its own."""

import anthropic
import openai
from google import genai

asked = {"model": "any", "messages": [{"role": "user", "content": "Does it hold?"}]}

with anthropic.Anthropic().messages.stream(max_tokens=9, **asked) as stream:
    print([*stream.text_stream], dict(stream.response.headers))

stream = openai.OpenAI().chat.completions.create(stream=True, **asked)
print([chunk.choices[0].delta.content for chunk in stream], dict(stream.response.headers))

with genai.Client() as client:
    stream = client.models.generate_content_stream(model="any", contents="Does it hold?")
    print([chunk.text for chunk in stream])
