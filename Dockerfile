# One image for the API and the workers. torch's wheel brings CUDA; the host needs only NVIDIA's driver.
FROM python:3.15-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 DECOCT_HOME=/var/lib/decoct

# Without a compiler, long jobs on a CPU run at less than half the speed.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && rm -r /var/lib/apt/lists
# Gigabytes that a change to Decoct should not download again.
RUN pip install torch==2.16.0 torchvision==0.29.2
COPY . /src
RUN pip install /src \
    && useradd --uid 10001 --home-dir "$DECOCT_HOME" --create-home decoct \
    && mkdir /data

USER decoct
WORKDIR /var/lib/decoct
EXPOSE 8000
ENTRYPOINT ["decoct"]
CMD ["api", "--host", "0.0.0.0"]
