# One image for the worker, Flower and the producer. Build it from the project's root.
FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && rm -r /src \
    && useradd --create-home --uid 1000 crowdsweep \
    && install -d -o crowdsweep /data

# Writable by whichever user the container is given.
ENV NUMBA_CACHE_DIR=/tmp/numba
USER crowdsweep
WORKDIR /data
ENTRYPOINT ["crowdsweep"]
CMD ["worker"]
