FROM python:3.11-slim AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
ENV UV_PROJECT_ENVIRONMENT=/opt/genscore UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --no-install-project
COPY . .
RUN uv sync --frozen --no-default-groups --no-editable
# The two builds of onnxruntime install into one folder, so the CPU's has to go first.
ARG DEVICE=cpu
RUN if [ "$DEVICE" = cuda ]; then \
        version=$(/opt/genscore/bin/python -c "from importlib.metadata import version; print(version('onnxruntime'))") && \
        uv pip uninstall --python /opt/genscore onnxruntime && \
        uv pip install --python /opt/genscore "onnxruntime-gpu[cuda,cudnn]==$version"; \
    fi

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home genscore && install -d -o genscore -m 700 /data
COPY --from=build /opt/genscore /opt/genscore
ENV PATH=/opt/genscore/bin:$PATH GENSCORE_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["genscore"]
CMD ["serve", "--host", "0.0.0.0"]
