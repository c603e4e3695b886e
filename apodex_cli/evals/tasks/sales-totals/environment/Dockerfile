# apodex: any jail
FROM python:3.12-slim
WORKDIR /workspace
COPY workspace/ .
